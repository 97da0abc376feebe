// Tags over time: a lane for each attribute, with the best tag of each segment of the recording.

/** @import { Track } from "../player/state.js" */
/** @import { Recommendation, Segment } from "../types" */

import { useState } from "preact/hooks";
import { access } from "../api.js";
import { playTrack, position, track } from "../player/state.js";
import { Card, renderResource } from "../ui/components.js";
import { formatDuration } from "../ui/format.js";
import { html } from "../ui/html.js";
import { useResource } from "../ui/resource.js";

const SEGMENT_COUNT = 12;
const MIN_SEGMENT_SECONDS = 5;

/**
 * The analysis decodes the whole recording, so it waits for a click.
 * @param {{song: Track, seconds?: number,
 *   fetchSegments: (parameters: Record<string, string>) => Promise<Recommendation>}} props
 */
export function Timeline({ song, seconds = 0, fetchSegments }) {
  const [isRequested, setRequested] = useState(false);
  const segmentSeconds = Math.max(MIN_SEGMENT_SECONDS, Math.ceil(seconds / SEGMENT_COUNT));
  const resource = useResource(
    async () =>
      isRequested ? fetchSegments({ segment_seconds: String(segmentSeconds) }) : undefined,
    [isRequested],
  );
  /** @param {Recommendation | undefined} data */
  const renderLanes = (data) => html`<${Lanes} song=${song} segments=${data?.segments ?? []} />`;
  const prompt = html`
    <div class="toolbar">
      <p class="muted">See how the tags change through the recording.</p>
      <button onClick=${() => setRequested(true)}>Analyse over time</button>
    </div>`;
  return html`
    <${Card} title="Tags over time">
      ${isRequested ? renderResource(resource, renderLanes, "Listening…") : prompt}
    <//>`;
}

/** @param {{song: Track, segments: Segment[]}} props */
function Lanes({ song, segments }) {
  const totalSeconds = segments.at(-1)?.end ?? 0;
  const attributes = segments.flatMap((segment) => segment.attributes);
  const names = new Set(attributes.filter(({ tags }) => tags.length).map(({ name }) => name));
  if (!names.size) return html`<p class="muted">No segment of the recording has a tag.</p>`;
  const canPlay = song.objectUrl || access.value.can_listen;
  const lanes = [...names].map((name) => {
    const runs = mergeSegments(segments, name).map(({ tag, start, end, score }) => {
      const range = `${formatDuration(start)} to ${formatDuration(end)}`;
      const attributes = {
        class: "run",
        title: `${tag}, ${range}, score ${score.toFixed(2)}`,
        style: { "--start": start / totalSeconds, "--end": end / totalSeconds, "--score": score },
      };
      return canPlay
        ? html`<button ...${attributes} aria-label="Play ${attributes.title}"
            onClick=${() => playTrack(song, start)}><span>${tag}</span></button>`
        : html`<span ...${attributes}><span>${tag}</span></span>`;
    });
    return html`<dt>${name}</dt><dd>${runs}<${Playhead} song=${song} end=${totalSeconds} /></dd>`;
  });
  const ticks = [0, 0.5, 1].map(
    (part) => html`<span>${formatDuration(part * totalSeconds)}</span>`,
  );
  return html`
    <dl class="timeline">
      ${lanes}
      <dt><span class="visually-hidden">time</span></dt><dd class="ticks value">${ticks}</dd>
    </dl>`;
}

/** @param {{song: Track, end: number}} props */
function Playhead({ song, end }) {
  if (track.value?.id !== song.id) return null;
  return html`<i class="playhead" style=${{ "--start": Math.min(1, position.value / end) }} />`;
}

/**
 * Returns the runs of adjacent segments with one best tag, each with its highest score.
 * @param {Segment[]} segments
 * @param {string} attribute
 */
function mergeSegments(segments, attribute) {
  /** @type {{tag: string, start: number, end: number, score: number}[]} */
  const runs = [];
  for (const { start, end, attributes } of segments) {
    const [tag] = attributes.find(({ name }) => name === attribute)?.tags ?? [];
    const run = runs.at(-1);
    if (!tag) continue;
    if (run?.tag === tag.name && run.end === start) {
      Object.assign(run, { end, score: Math.max(run.score, tag.score) });
    } else {
      runs.push({ tag: tag.name, start, end, score: tag.score });
    }
  }
  return runs;
}
