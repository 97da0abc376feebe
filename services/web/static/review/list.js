// One page of items to decide on, with a cursor that the keyboard moves.

/** @import { ReviewItem, SongName, Verdict } from "../types" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { access } from "../api.js";
import { PlayButton, SongLink } from "../player/button.js";
import { isPlaying, playTrack, position, seekTo, toggleTrack } from "../player/state.js";
import { Bar } from "../ui/components.js";
import { formatSongName } from "../ui/format.js";
import { html } from "../ui/html.js";
import { isShortcut } from "../ui/navigation.js";
import { findDecision, isSameTag, submitDecisions } from "./decisions.js";
import { DecisionButtons, decideTag, RetryButton } from "./status.js";

const SEEK_SECONDS = 10;

// While the song at the cursor plays, the player follows the cursor, to the next page too.
let lastSongId = "";

/** @type {(item: ReviewItem) => SongName} */
const getSong = ({ song_id: id, artist, title }) => ({ id, artist, title });

/**
 * Runs `commands[event.key]`. Space and Enter remain a focused control's own keys.
 * @param {Record<string, () => unknown>} commands
 */
export function useShortcuts(commands) {
  const latestCommands = useRef(commands);
  latestCommands.current = commands;
  useLayoutEffect(() => {
    /** @param {KeyboardEvent} event */
    function runCommand(event) {
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      if (!Object.hasOwn(latestCommands.current, key) || !isShortcut(event)) return;
      if (key === " " && event.target instanceof HTMLButtonElement) return;
      event.preventDefault();
      // A held key moves and seeks, but never decides.
      if (!event.repeat || /^(Arrow|[jk]$)/.test(key)) latestCommands.current[key]();
    }
    addEventListener("keydown", runCommand);
    return () => removeEventListener("keydown", runCommand);
  }, []);
}

/**
 * `loadRevision` is the decisions' revision when `items` were requested. The cursor moves to
 * `target` whenever that changes, and `onEnd` is called when it passes the last item.
 * @param {{items: ReviewItem[], loadRevision: number, target?: import("../types").SongTag,
 *   takesFocus: boolean, onEnd: () => void}} props
 */
export function ReviewList({ items, loadRevision, target, takesFocus, onEnd }) {
  const [cursor, setCursor] = useState(0);
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const current = items[cursor];

  /** @param {number} index */
  function moveCursor(index) {
    if (index >= items.length) return onEnd();
    const item = items[Math.max(0, index)];
    if (isPlaying(getSong(current)) || isPlaying({ id: lastSongId })) playTrack(getSong(item));
    lastSongId = item.song_id;
    setCursor(items.indexOf(item));
    const row = list.current?.querySelectorAll(".review-row")[items.indexOf(item)];
    if (row instanceof HTMLElement) row.focus({ preventScroll: true });
    row?.scrollIntoView({ block: "nearest" });
  }
  useLayoutEffect(() => {
    const index = target ? items.findIndex((item) => isSameTag(item, target)) : -1;
    if (index >= 0 || (takesFocus && !target)) moveCursor(Math.max(0, index));
  }, [target]);

  /** @type {(index: number, verdict: Verdict | "replace") => void} */
  function decideItem(index, verdict) {
    const item = items[index];
    if (!access.value.can_write) return;
    if (verdict !== "replace") decideTag(item, verdict);
    else if (item.alternative) replaceTag(item, item.alternative);
    else return;
    moveCursor(verdict === "clear" ? index : index + 1);
  }
  /** @param {SongName | undefined} song */
  const toggleSong = (song) => song && access.value.can_listen && toggleTrack(song);
  const moveToNextSong = () => {
    const index = items.findIndex((item, i) => i > cursor && item.song_id !== current.song_id);
    moveCursor(index < 0 ? items.length : index);
  };
  useShortcuts({
    a: () => decideItem(cursor, "accept"),
    r: () => decideItem(cursor, "reject"),
    x: () => decideItem(cursor, "replace"),
    j: () => moveCursor(cursor + 1),
    k: () => moveCursor(cursor - 1),
    n: moveToNextSong,
    p: () => toggleSong(getSong(current)),
    " ": () => toggleSong(getSong(current)),
    ArrowDown: () => moveCursor(cursor + 1),
    ArrowUp: () => moveCursor(cursor - 1),
    ArrowLeft: () => seekTo(position.value - SEEK_SECONDS),
    ArrowRight: () => seekTo(position.value + SEEK_SECONDS),
    ...Object.fromEntries(
      [0, 1, 2].map((index) => [index + 1, () => toggleSong(current.evidence?.[index])]),
    ),
  });

  /** @type {number[][]} The indices of each run of items of one song. */
  const runs = [];
  items.forEach((item, index) => {
    if (item.song_id !== items[index - 1]?.song_id) runs.push([]);
    runs[runs.length - 1].push(index);
  });
  /** @param {number} index */
  const renderRow = (index) => html`
    <${ReviewRow} item=${items[index]} isCurrent=${index === cursor} loadRevision=${loadRevision}
      onFocus=${() => setCursor(index)}
      onDecide=${(/** @type {Verdict} */ verdict) => decideItem(index, verdict)} />`;
  const sections = runs.map((indices) => {
    const song = getSong(items[indices[0]]);
    return html`
      <li>
        <div class="song"><${PlayButton} song=${song} /><${SongLink} song=${song} /></div>
        <ul>${indices.map(renderRow)}</ul>
      </li>`;
  });
  return html`<ul class="review-list" ref=${list}>${sections}</ul>`;
}

/** @type {(item: ReviewItem, tag: string) => void} */
function replaceTag(item, tag) {
  submitDecisions(
    [
      { ...item, decision: "reject" },
      { ...item, tag, decision: "accept" },
    ],
    `Replaced “${item.tag}” with “${tag}”`,
  );
}

/**
 * @param {{item: ReviewItem, isCurrent: boolean, loadRevision: number, onFocus: () => void,
 *   onDecide: (verdict: Verdict | "replace") => void}} props
 */
function ReviewRow({ item, isCurrent, loadRevision, onFocus, onDecide }) {
  const batch = findDecision(item, loadRevision);
  const evidence = (item.evidence ?? []).map(
    (song) => html`<${PlayButton} song=${song} size="small" />`,
  );
  const alternative =
    item.alternative &&
    (access.value.can_write
      ? html`<button class="small" onClick=${() => onDecide("replace")}>
          Replace with ${item.alternative}
        </button>`
      : html`<span class="muted">Probably ${item.alternative}</span>`);
  const label = `${item.attribute} ${item.tag}, for ${formatSongName(getSong(item))}`;
  return html`
    <li class="review-row" tabindex="-1" aria-current=${isCurrent || null} aria-label=${label}
      data-verdict=${batch?.decision} data-state=${batch?.state} onFocusIn=${onFocus}>
      <span class="tag-name"><b>${item.tag}</b> <span class="muted">${item.attribute}</span></span>
      <span class="row-extras" role="group" aria-label="Evidence">
        ${batch?.state === "failed" ? html`<${RetryButton} batch=${batch} />` : alternative || evidence}
      </span>
      <span class="row-score ${item.source ?? ""}" title=${item.source}>
        <${Bar} fraction=${item.score} /><span class="value">${item.score.toFixed(2)}</span>
      </span>
      <${DecisionButtons} tag=${item.tag} verdict=${batch?.decision} onDecide=${onDecide} />
    </li>`;
}
