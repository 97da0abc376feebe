// Uploads files, and starts a job that adds them to the catalogue. It continues across views.

import { signal } from "@preact/signals";
import { callRpc, createRequestId, uploadFile } from "../api.js";
import { ErrorNotice, FileButton } from "../ui/components.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";

const ID_HASH_LENGTH = 12;

const progress = signal(/** @type {{done: number, total: number} | null} */ (null));
const errors = signal(/** @type {Error[]} */ ([]));
/** Increases whenever this tab has started a job. */
export const startedJobCount = signal(0);

/**
 * One file that fails does not stop the rest.
 * @param {File[]} files
 */
async function addFiles(files) {
  location.assign(buildUrl("overview"));
  errors.value = [];
  /** @type {(name: string) => (error: Error) => undefined} */
  const recordError = (name) => (error) => {
    errors.value = [...errors.value, new Error(`${name}: ${error.message}`)];
  };
  const songs = new Map();
  for (const [done, file] of files.entries()) {
    progress.value = { done, total: files.length };
    const upload = await uploadFile("audio", {}, file).catch(recordError(file.name));
    if (!upload) continue;
    // The hash keeps different files with one name apart.
    const id = `upload/${upload.sha256.slice(0, ID_HASH_LENGTH)}/${file.name}`;
    songs.set(id, { song: { id }, address: upload.address, scanned: true });
  }
  if (songs.size) {
    const request = { songs: [...songs.values()], last: true, request_id: createRequestId() };
    await callRpc("add_songs", request).catch(recordError("The songs were not added"));
    startedJobCount.value++;
  }
  progress.value = null;
}

/** @param {{isPrimary?: boolean}} props */
export function AddSongsButton({ isPrimary }) {
  return html`
    <${FileButton} label="Add songs" isMultiple isPrimary=${isPrimary}
      isDisabled=${progress.value !== null} onFiles=${addFiles} />`;
}

export function UploadStatus() {
  const { done = 0, total } = progress.value ?? {};
  const status = html`
    <div class="notice">
      <p role="status">Uploading file ${done + 1} of ${total}…</p>
      <progress aria-label="Files uploaded" value=${done} max=${total} />
    </div>`;
  return [total && status, errors.value.map((error) => html`<${ErrorNotice} error=${error} />`)];
}

addEventListener("beforeunload", (event) => progress.value && event.preventDefault());
