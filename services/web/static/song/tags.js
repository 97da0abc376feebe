// A song's given, accepted and rejected tags.

/** @import { Song, Tagging, Verdict } from "../types" */
/** @typedef {Song & {loadRevision: number}} LoadedSong */

import { access } from "../api.js";
import { batches, findDecision } from "../review/decisions.js";
import { DecisionButtons, decideTag, RetryButton } from "../review/status.js";
import { Card } from "../ui/components.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl } from "../ui/navigation.js";
import { TagInput } from "./tag_input.js";

/**
 * An empty attribute matches every attribute.
 * @type {(a: Tagging, b: Tagging) => boolean}
 */
const isSameTagging = (a, b) =>
  a.text.toLowerCase() === b.text.toLowerCase() &&
  (!a.attribute || !b.attribute || a.attribute === b.attribute);

/** @type {(song: Song, tag: Tagging) => boolean} */
const isAccepted = (song, tag) =>
  song.decisions.some((decision) => decision.accepted && isSameTagging(decision.tag, tag));

/** @type {(song: Song, tag: Tagging) => import("../types").SongTag} */
const identifyTag = (song, { text, attribute }) => ({ song_id: song.id, attribute, tag: text });

/** @param {{song: Song}} props */
export function TagCard({ song }) {
  const canWrite = access.value.can_write;
  // Several users may have given one tag.
  const tags = song.tags.filter(
    (tag, index) => song.tags.findIndex((other) => isSameTagging(tag, other)) === index,
  );
  // Only the admin token gets the decisions, which distinguish accepted tags from given ones.
  const sections = [
    {
      title: canWrite ? "Given" : "Given or accepted",
      tags: tags.filter((tag) => !isAccepted(song, tag)),
      verdict: "reject",
    },
    { title: "Accepted", tags: tags.filter((tag) => isAccepted(song, tag)), verdict: "clear" },
    { title: "Rejected", tags: song.rejected_tags, verdict: "clear" },
  ];
  const rows = sections
    .filter((section) => section.tags.length)
    .map(({ title, tags, verdict }) => {
      const chips = tags.map((tag) => {
        const label = `${verdict === "reject" ? "Reject" : "Withdraw the decision on"} ${tag.text}`;
        const decide = () => decideTag(identifyTag(song, tag), /** @type {Verdict} */ (verdict));
        const button = html`
          <button class="icon-button" aria-label=${label} title=${label} onClick=${decide}>
            <${Icon} name=${verdict === "reject" ? "close" : "undo"} />
          </button>`;
        return html`
          <li class="chip ${title.toLowerCase()}">
            <a href=${buildUrl("library", { tag: tag.text })}>${tag.text}</a>
            <span class="muted">${tag.attribute}</span>${canWrite && button}
          </li>`;
      });
      return html`<dt>${title}</dt><dd><ul class="chips" aria-label=${title}>${chips}</ul></dd>`;
    });
  const failures = batches.value
    .filter(({ state, decisions }) => state === "failed" && decisions[0].song_id === song.id)
    .map((batch) => html`<p class="toolbar">${batch.label}<${RetryButton} batch=${batch} /></p>`);
  /** @param {Tagging} tag */
  const addTag = (tag) => decideTag(identifyTag(song, tag), "accept");
  return html`
    <${Card} title="Tags">
      ${rows.length ? html`<dl class="song-tags">${rows}</dl>` : html`<p class="muted">None yet.</p>`}
      ${failures}
      ${canWrite && html`<${TagInput} knownTags=${tags.map(({ text }) => text)} onAdd=${addTag} />`}
    <//>`;
}

/**
 * The decision on a suggested tag: this tab's, until the song has been loaded again.
 * @param {{song: LoadedSong, tag: Tagging}} props
 */
export function SuggestionControls({ song, tag }) {
  const batch = findDecision(identifyTag(song, tag), song.loadRevision);
  if (batch?.state === "failed") return html`<${RetryButton} batch=${batch} />`;
  /** @param {Tagging[]} tags */
  const isListed = (tags) => tags.some((other) => isSameTagging(tag, other));
  const storedVerdict = isAccepted(song, tag) ? "accept" : isListed(song.rejected_tags) && "reject";
  const verdict = batch?.decision ?? storedVerdict;
  if (!verdict && isListed(song.tags)) return html`<span class="given-label muted">given</span>`;
  return html`
    <${DecisionButtons} tag=${tag.text} verdict=${verdict}
      onDecide=${(/** @type {Verdict} */ value) => decideTag(identifyTag(song, tag), value)} />`;
}
