// The views that tag a file which is not in the catalogue.

/** @import { Responses } from "../types" */
/** @import { Result } from "./recommendation.js" */
/** @typedef {{file: File, track: import("../player/state.js").Track, result?: Promise<Result>}} Upload */

import { callApi, createRequestId, uploadFile } from "../api.js";
import { PlayButton, SongLink } from "../player/button.js";
import { FileButton, Heading, Notice, renderResource } from "../ui/components.js";
import { formatCount } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl, useQuery } from "../ui/navigation.js";
import { useResource } from "../ui/resource.js";
import {
  DescriptorList,
  fetchRecommendation,
  RelatedSongs,
  Suggestions,
} from "./recommendation.js";
import { Timeline } from "./timeline.js";

const NO_MODEL_NOTICE =
  "There is no model yet, so tags come from the pretrained encoder. " +
  "To learn your own, run `timbrel add` on your music, then `timbrel train`.";

/** @type {Map<string, Upload>} Cached by id, so that the back button does not upload again. */
const uploads = new Map();

export function StartView() {
  const overview = useResource(() => callApi("overview"), []);
  /** @param {Responses["overview"]} data */
  const renderExamples = ({ model, examples }) => {
    if (!model) return html`<${Notice} text=${NO_MODEL_NOTICE} />`;
    const size = `${formatCount(model.songs, "song")} and ${formatCount(model.tags, "tag")}`;
    return html`
      <h2 class="divider">Or try your catalogue of ${size}</h2>
      <ul class="examples">${examples.map((song) => html`<li><${SongLink} song=${song} /></li>`)}</ul>`;
  };
  return html`
    <${Heading} title="What does it sound like?"
      lead="Genre, mood, instruments and more, each with a score and the songs behind it." />
    <div class="drop-zone">
      <p>Drop a song here</p>
      <${FileButton} label="Choose a file" isPrimary onFiles=${openFirstFile} />
      <p class="muted">MP3, FLAC, AAC, Opus, WAV and more. It is not added to the catalogue.</p>
    </div>
    ${renderResource(overview, renderExamples)}`;
}

export function UploadView() {
  const upload = uploads.get(useQuery().get("id") ?? "");
  if (!upload) return html`<${StartView} />`;
  return html`<${UploadDetails} key=${upload.track.id} upload=${upload} />`;
}

/** @param {{upload: Upload}} props */
function UploadDetails({ upload }) {
  const { file, track } = upload;
  /** @param {Record<string, string>} parameters */
  const sendFile = (parameters) =>
    uploadFile("recommend", { descriptors: "", ...parameters }, file);
  const resource = useResource(() => {
    upload.result ??= fetchRecommendation(sendFile).catch((error) => {
      upload.result = undefined;
      throw error;
    });
    return upload.result;
  }, []);
  /** @param {Result} result */
  const renderResult = (result) => html`
    <${DescriptorList} descriptors=${result.descriptors} />
    <div class="song-body">
      <div class="stack">
        <${Suggestions} result=${result} />
        <${Timeline} song=${track} seconds=${result.descriptors?.duration_seconds}
          fetchSegments=${sendFile} />
      </div>
      <${RelatedSongs} result=${result} />
    </div>`;
  return html`
    <div class="song-header">
      <${PlayButton} song=${track} size="large" />
      <${Heading} kind="Your song" title=${file.name}>
        <${FileButton} label="Choose another" onFiles=${openFirstFile} />
      <//>
    </div>
    ${renderResource(resource, renderResult, "Listening…")}`;
}

export function addDropListeners() {
  /** @param {boolean} isDragging */
  const setDragging = (isDragging) => document.body.classList.toggle("dragging", isDragging);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setDragging(true);
  });
  addEventListener("dragleave", () => setDragging(false));
  addEventListener("drop", (event) => {
    setDragging(false);
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    openFirstFile([...event.dataTransfer.files]);
  });
}

/** @param {File[]} files */
function openFirstFile([file]) {
  const id = createRequestId();
  const [objectUrl, viewUrl] = [URL.createObjectURL(file), buildUrl("upload", { id })];
  uploads.set(id, { file, track: { id, artist: "", title: file.name, objectUrl, viewUrl } });
  location.assign(viewUrl);
}
