// What to do with an empty catalogue.

import { access } from "../api.js";
import { html } from "../ui/html.js";
import { AddSongsButton } from "./adding.js";

export function FirstSteps() {
  return html`
    <section class="card first-steps" aria-label="First steps">
      <h2>The catalogue is empty</h2>
      <ol>
        <li>
          <h3>Add your music</h3>
          <p>Run <code>timbrel add ~/Music</code> for a directory, or upload a few files here.</p>
          ${
            access.value.can_write
              ? html`<div><${AddSongsButton} isPrimary /></div>`
              : html`<p>Uploading needs the admin token.</p>`
          }
        </li>
        <li>
          <h3>Search, listen and decide</h3>
          <p>Every song gets suggested tags at once. Accept or reject them in Review.</p>
        </li>
        <li>
          <h3>Train</h3>
          <p>A model learns your own tags, from those that you gave or accepted.</p>
        </li>
      </ol>
    </section>`;
}
