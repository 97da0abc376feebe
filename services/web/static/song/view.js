// A song of the catalogue: its tags, suggestions, descriptors and similar songs.

import { callApi, hasReason } from "../api.js";
import { PlayButton } from "../player/button.js";
import { revision } from "../review/decisions.js";
import { ErrorView, Heading, Loading, renderResource } from "../ui/components.js";
import { formatTitle } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl, useQuery } from "../ui/navigation.js";
import { useResource } from "../ui/resource.js";
import {
  DescriptorList,
  fetchRecommendation,
  RelatedSongs,
  Suggestions,
} from "./recommendation.js";
import { SuggestionControls, TagCard } from "./tags.js";
import { Timeline } from "./timeline.js";

export function SongView() {
  const id = useQuery().get("id") ?? "";
  return html`<${SongDetails} key=${id} id=${id} />`;
}

/**
 * The song and its recommendation fail separately: each needs a service that the other does not.
 * @param {{id: string}} props
 */
function SongDetails({ id }) {
  const loadRevision = revision.value;
  const details = useResource(
    async () => ({ ...(await callApi("song", { song: id })), loadRevision }),
    [loadRevision],
  );
  const recommendation = useResource(
    () => fetchRecommendation((parameters) => callApi("recommend", { song: id, ...parameters })),
    [],
  );
  const song = details.data;
  if (hasReason(details.error, "SONG_NOT_FOUND")) {
    return html`<${ErrorView} error=${details.error} />`;
  }
  if (!song && details.isLoading) return html`<${Loading} />`;
  const track = song ?? { id, artist: "", title: "" };
  const seconds = song?.descriptors.duration_seconds;
  /** @type {import("./recommendation.js").ControlRenderer} */
  const renderControls = (attribute, text) =>
    song && html`<${SuggestionControls} song=${song} tag=${{ attribute, text }} />`;
  /** @param {Record<string, string>} parameters */
  const fetchSegments = (parameters) => callApi("segments", { song: id, ...parameters }, "");
  return html`
    <div class="song-header">
      <${PlayButton} song=${track} size="large" />
      <${Heading} title=${formatTitle(track)}
        lead=${[track.artist, song?.album, song?.year].filter(Boolean).join(" · ")}>
        <a class="button" href=${buildUrl("library", { like: id })}>
          <${Icon} name="similar" />More like this
        </a>
      <//>
    </div>
    <${DescriptorList} descriptors=${song?.descriptors} />
    <div class="song-body">
      <div class="stack">
        ${renderResource(details, (data) => html`<${TagCard} song=${data} />`)}
        <h2 class="divider">Suggested tags</h2>
        ${renderResource(
          recommendation,
          (result) => html`<${Suggestions} result=${result} renderControls=${renderControls} />`,
        )}
        <${Timeline} song=${track} seconds=${seconds} fetchSegments=${fetchSegments} />
        <p class="muted">Id: ${track.id}</p>
      </div>
      ${recommendation.data && html`<${RelatedSongs} result=${recommendation.data} />`}
    </div>`;
}
