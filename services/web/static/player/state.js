// The one audio element, which is outside the views, so that it plays across them.

/** @import { SongName } from "../types" */
/**
 * A song of the catalogue or, with `objectUrl`, a local file whose view is at `viewUrl`.
 * @typedef {SongName & {objectUrl?: string, viewUrl?: string}} Track
 */

import { signal } from "@preact/signals";
import { callApi, fetchResponse } from "../api.js";

// A source that fails sooner than this after its address was renewed has not merely expired.
const MIN_RENEWAL_MILLISECONDS = 10_000;

export const track = signal(/** @type {Track | null} */ (null));
export const status = signal(/** @type {"loading" | "playing" | "paused"} */ ("paused"));
export const playbackError = signal(/** @type {Error | null} */ (null));
export const position = signal(0);
export const duration = signal(0);

const audio = new Audio();
// Replaced for each load, so that a superseded load can be recognised.
let currentLoad = { isTranscoded: false, startTime: 0 };

/** @param {{id: string}} song */
export const isPlaying = (song) => track.value?.id === song.id && status.value !== "paused";

/**
 * Plays `song` from `seconds`. By default the current song resumes, and another starts at 0.
 * @param {Track} song
 * @param {number} [seconds]
 */
export function playTrack(song, seconds) {
  if (track.value?.id === song.id && !playbackError.value) {
    if (seconds !== undefined) seekTo(seconds);
    status.value = audio.readyState ? "playing" : "loading";
    startAudio();
    return;
  }
  stopPlayback();
  track.value = song;
  position.value = seconds ?? 0;
  status.value = "loading";
  loadSource(song, false);
}

/** @param {Track} song */
export function toggleTrack(song) {
  if (!isPlaying(song)) return playTrack(song);
  status.value = "paused";
  audio.pause();
}

/** @param {number} seconds */
export function seekTo(seconds) {
  position.value = Math.max(0, Math.min(seconds, duration.value || seconds));
  if (audio.readyState) audio.currentTime = position.value;
}

export function stopPlayback() {
  currentLoad = { isTranscoded: false, startTime: 0 };
  audio.removeAttribute("src");
  audio.load();
  track.value = playbackError.value = null;
  position.value = duration.value = 0;
  status.value = "paused";
}

function startAudio() {
  // A failure of the source is handled by the element's `error` event.
  audio.play().catch((error) => {
    if (error.name === "NotAllowedError") status.value = "paused";
  });
}

/** @type {(song: Track, isTranscoded: boolean) => Promise<void>} */
async function loadSource(song, isTranscoded) {
  const load = { isTranscoded, startTime: performance.now() };
  currentLoad = load;
  try {
    const url = song.objectUrl ?? (await fetchAddress(song, isTranscoded));
    if (load !== currentLoad) return;
    audio.src = url;
    if (status.value !== "paused") startAudio();
  } catch (error) {
    if (load === currentLoad) reportError(/** @type {Error} */ (error));
  }
}

/** @type {(song: Track, isTranscoded: boolean) => Promise<string>} */
async function fetchAddress({ id }, isTranscoded) {
  const addresses = await callApi("audio-address", { id });
  // A relative address also works below a proxy's prefix.
  return `.${isTranscoded ? addresses.transcoded_url : addresses.url}`;
}

/** @param {Error} error */
function reportError(error) {
  playbackError.value = error;
  status.value = "paused";
}

async function recoverFromError() {
  const [song, load] = [track.value, currentLoad];
  if (!song) return;
  const undecodableError = new Error("This browser cannot play the file.");
  if (song.objectUrl) return reportError(undecodableError);
  if (performance.now() - load.startTime > MIN_RENEWAL_MILLISECONDS && duration.value) {
    return loadSource(song, load.isTranscoded);
  }
  if (!load.isTranscoded) return loadSource(song, true);
  // The element hides the response, whose body names the cause.
  const error = await fetchResponse(audio.src, { headers: { Range: "bytes=0-0" } }).then(
    () => undecodableError,
    (failure) => failure,
  );
  if (load === currentLoad) reportError(error);
}

/** @type {Record<string, () => void>} */
const listeners = {
  error: recoverFromError,
  loadedmetadata() {
    if (position.value) audio.currentTime = position.value;
  },
  durationchange() {
    if (Number.isFinite(audio.duration)) duration.value = audio.duration;
  },
  timeupdate() {
    if (audio.readyState && !audio.error) position.value = audio.currentTime;
  },
  playing() {
    if (!audio.paused) status.value = "playing";
  },
  pause() {
    if (audio.readyState && audio.paused && !audio.error) status.value = "paused";
  },
};
for (const [name, listener] of Object.entries(listeners)) audio.addEventListener(name, listener);
document.body.append(audio);
