// The JSON of the HTTP API. protos/timbrel/v1 documents each field.

// Protobuf's JSON has the 64-bit integers of nested messages as strings.
export type Int64 = string;

export interface SongName {
  id: string;
  artist: string;
  title: string;
}
export interface Neighbour extends SongName {
  similarity: number;
}
export interface Tagging {
  text: string;
  attribute: string;
}
export interface Descriptors {
  bpm?: number;
  bpm_source?: string;
  bpm_confidence?: number;
  key?: string;
  key_source?: string;
  key_confidence?: number;
  duration_seconds?: number;
}
export interface Song extends SongName {
  album: string;
  year: number;
  tags: Tagging[];
  rejected_tags: Tagging[];
  decisions: { tag: Tagging; accepted: boolean }[];
  descriptors: Descriptors;
}
export interface Tag {
  name: string;
  score: number;
  source: string;
  evidence: string[];
}
export interface Attribute {
  name: string;
  tags: Tag[];
}
export interface Segment {
  start: number;
  end: number;
  attributes: Attribute[];
}
export interface Recommendation {
  model: string;
  attributes: Attribute[];
  evidence: Neighbour[];
  similar?: Neighbour[];
  groups?: Membership[];
  segments?: Segment[];
  descriptors?: Descriptors;
  warnings?: string[];
}

export interface Hit extends SongName {
  descriptors?: Descriptors;
  tags: Tagging[];
  attributes: Attribute[];
  partial: boolean;
}
export interface Facets {
  tags: { attribute: string; name: string; count: number }[];
  tempos: { bpm: { min: number; max: number }; count: number }[];
  keys: { key: string; count: number }[];
}
export interface SearchResults {
  parsed_query?: { conditions: string[]; ignored_words: string[] };
  hits: Hit[];
  total_count: number;
  facets?: Facets;
}

export type Verdict = "accept" | "reject" | "clear";
export interface SongTag {
  song_id: string;
  attribute: string;
  tag: string;
}
export interface TagDecision extends SongTag {
  decision: Verdict;
}
// A suggestion of the queue, or a suspect of the audit.
export interface ReviewItem extends SongTag {
  artist: string;
  title: string;
  score: number;
  source?: string;
  evidence?: Neighbour[];
  alternative?: string;
}
export interface ReviewSummary {
  count: Int64;
  song_count: Int64;
  pretrained_count: Int64;
  expected_precision?: number;
  tags: { attribute: string; tag: string; count: Int64 }[];
}
export interface ReviewPage {
  items: ReviewItem[];
  next_page_token: string;
  summary?: ReviewSummary;
}

export interface Model {
  version: string;
  preset: string;
  songs: Int64;
  tags: Int64;
  created: Int64;
  current: boolean;
}
export interface Evaluation {
  created: number;
  preset: string;
  song_count: number;
  attributes: { name: string; first_right: number; constant_first_right: number; auc?: number }[];
}
export interface Summary {
  song_count: number;
  tagged_song_count: number;
  tag_count: number;
  changed_song_count: number;
  attributes: {
    name: string;
    song_count: number;
    tag_count: number;
    tags: { name: string; song_count: number }[];
  }[];
  evaluation?: Evaluation;
}
export interface Failure {
  reason: string;
  message: string;
}
export interface Job {
  id: string;
  kind: string;
  state: string;
  stage: string;
  done: Int64;
  total: Int64;
  created: Int64;
  error?: Failure;
}

export type MemberKind = "tag" | "artist" | "song" | "user";
export interface Member {
  name: string;
  label: string;
  weight: number;
}
export interface Membership {
  id: number;
  name: string;
  weight: number;
}
export interface Group extends Membership, Record<`${MemberKind}s`, Member[]> {
  stability: number;
}
export interface Edge extends Record<"tags" | "artists" | "songs", string[]> {
  first: number;
  second: number;
  weight: number;
}
export interface GroupsResponse {
  groups: Group[];
  edges: Edge[];
  note: string;
}

// The response of each route below /api.
export interface Responses {
  accept_suggestions: { batch_id: number; changed: number };
  access: { can_write: boolean; can_listen: boolean };
  add_songs: Job;
  audio: { address: string; sha256: string };
  "audio-address": { url: string; transcoded_url: string };
  audit_tags: {
    tags: (SongName & { attribute: string; tag: string; score: number; alternative: string })[];
    next_page_token: string;
    pending: boolean;
    progress: number;
  };
  build_groups: Job;
  cancel_job: Job;
  evaluate: Job;
  get_server_info: { attributes: string[] };
  get_summary: Summary;
  groups: GroupsResponse;
  list_failures: { failures: { id: string; error: Failure }[]; next_page_token: string };
  list_jobs: { jobs: Job[] };
  list_models: { models: Model[] };
  list_review_queue: ReviewPage;
  memberships: { groups: Membership[] };
  overview: {
    model: { songs: number; tags: number } | null;
    examples: SongName[];
    max_audio_bytes: number;
  };
  recommend: Recommendation;
  review_tags: { batch_id: number; changed: number };
  search_songs: SearchResults;
  segments: Recommendation;
  song: Song;
  suggest_tags: { attributes: Attribute[] };
  train: Job;
}
