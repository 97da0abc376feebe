// The controls that start a song, and the link to its view.

/** @import { Neighbour } from "../types" */
/** @import { Track } from "./state.js" */

import { access } from "../api.js";
import { formatPercent, formatSongName, formatTitle } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl } from "../ui/navigation.js";
import { isPlaying, toggleTrack } from "./state.js";

/** @param {string} text */
const computeHue = (text) =>
  [...text].reduce((hue, character) => (31 * hue + 47 * character.charCodeAt(0)) % 359, 0);

/**
 * Absent if the token may not listen. An artist's songs have one colour.
 * @param {{song: Track, size?: "small" | "large"}} props
 */
export function PlayButton({ song, size }) {
  if (!song.objectUrl && !access.value.can_listen) return null;
  const isActive = isPlaying(song);
  const label = `${isActive ? "Pause" : "Play"} ${formatSongName(song)}`;
  return html`
    <button class="play ${size ?? ""} ${isActive ? "active" : ""}" aria-label=${label}
      title=${label} style=${{ "--hue": computeHue(song.artist || song.id) }}
      onClick=${() => toggleTrack(song)}>
      <${Icon} name=${isActive ? "pause" : "play"} />
    </button>`;
}

/** @param {{song: Track}} props */
export function SongLink({ song }) {
  return html`
    <a class="song-link" href=${song.viewUrl ?? buildUrl("song", { id: song.id })}>
      <b>${formatTitle(song)}</b>${song.artist && html`<span>${song.artist}</span>`}
    </a>`;
}

/** @param {{songs: Neighbour[], isNumbered?: boolean}} props */
export function NeighbourList({ songs, isNumbered }) {
  const rows = songs.map(
    (song, index) => html`
      <li key=${song.id}>
        ${isNumbered && html`<span class="number">${index + 1}</span>`}
        <${PlayButton} song=${song} />
        <${SongLink} song=${song} />
        <span class="value" title="Similarity">${formatPercent(song.similarity)}</span>
      </li>`,
  );
  return html`<ul class="neighbours">${rows}</ul>`;
}
