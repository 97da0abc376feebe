// The dialog that saves a search's results as a playlist or a table.

import { useState } from "preact/hooks";
import { fetchResponse } from "../api.js";
import { Dialog, ErrorNotice } from "../ui/components.js";
import { html } from "../ui/html.js";
import { useAction } from "../ui/resource.js";

const PLAYLIST_LENGTHS = [25, 50, 100, 250, 1000];
const REVOCATION_MILLISECONDS = 60_000;

/** @param {{songQuery: object, order: string, onClose: () => void}} props */
export function DownloadDialog({ songQuery, order, onClose }) {
  const [limit, setLimit] = useState(PLAYLIST_LENGTHS[0]);
  const { run, isRunning, error } = useAction();
  /** @type {(label: string, path: string, request: object, fileName: string) => unknown} */
  const renderButton = (label, path, request, fileName) => {
    const download = () => run(() => saveResponse(path, request, fileName).then(onClose));
    return html`<button disabled=${isRunning} onClick=${download}>${label}</button>`;
  };
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const selectLimit = (event) => setLimit(Number(event.currentTarget.value));
  const tableRequest = { query: songQuery, order };
  return html`
    <${Dialog} title="Download these results" onClose=${onClose}>
      <div class="stack compact">
        <h3>A playlist</h3>
        <p class="muted">The best matches, ordered for smooth transitions.</p>
        <div class="toolbar">
          <select aria-label="Playlist length" value=${limit} onChange=${selectLimit}>
            ${PLAYLIST_LENGTHS.map((count) => html`<option value=${count}>${count} songs</option>`)}
          </select>
          ${renderButton("Playlist (.m3u8)", "playlist", { query: songQuery, limit }, "songs.m3u8")}
        </div>
      </div>
      <div class="stack compact">
        <h3>A table</h3>
        <p class="muted">Up to 100,000 results in this order, with their tags, tempo and key.</p>
        <div class="toolbar">
          ${renderButton("Excel (.xlsx)", "table?format=xlsx", tableRequest, "songs.xlsx")}
          ${renderButton("CSV (.csv)", "table?format=csv", tableRequest, "songs.csv")}
        </div>
      </div>
      ${error && html`<${ErrorNotice} error=${error} />`}
      <footer>
        <p class="muted" role="status">${isRunning && "Preparing the file…"}</p>
        <button onClick=${onClose}>Close</button>
      </footer>
    <//>`;
}

/** @type {(path: string, request: object, fileName: string) => Promise<void>} */
async function saveResponse(path, request, fileName) {
  const options = { method: "POST", body: JSON.stringify(request) };
  const url = URL.createObjectURL(await (await fetchResponse(`api/${path}`, options)).blob());
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), REVOCATION_MILLISECONDS);
}
