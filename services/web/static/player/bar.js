// The player's bar, at the bottom of every view.

import { Prose } from "../ui/components.js";
import { formatDuration } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { PlayButton, SongLink } from "./button.js";
import { duration, playbackError, position, seekTo, status, stopPlayback, track } from "./state.js";

export function PlayerBar() {
  const [song, error] = [track.value, playbackError.value];
  if (!song) return null;
  return html`
    <section class="player" aria-label="Player">
      <${PlayButton} song=${song} />
      <${SongLink} song=${song} />
      ${
        error
          ? html`<p class="failure" role="alert"><${Prose} text=${error.message} /></p>`
          : html`<${SeekBar} />`
      }
      <button class="icon-button" aria-label="Close the player" onClick=${stopPlayback}>
        <${Icon} name="close" />
      </button>
    </section>`;
}

function SeekBar() {
  const [elapsed, total] = [position.value, duration.value].map(formatDuration);
  /** @param {{currentTarget: HTMLInputElement}} event */
  const seekToInput = (event) => seekTo(event.currentTarget.valueAsNumber);
  return html`
    <div class="seek-bar">
      <span class="value">${elapsed}</span>
      <input type="range" aria-label="Position" aria-valuetext="${elapsed} of ${total}"
        max=${Math.ceil(duration.value)} value=${position.value} disabled=${!duration.value}
        style=${{ "--fraction": position.value / (Math.ceil(duration.value) || 1) }}
        onInput=${seekToInput} />
      <span class="value">${status.value === "loading" ? "Loading…" : total}</span>
    </div>`;
}
