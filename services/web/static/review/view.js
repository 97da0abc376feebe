// The review view: the queue by song or by tag, and the audit's suspects.

/** @import { ReviewPage, SongTag } from "../types" */

import { useRef, useState } from "preact/hooks";
import { access, callRpc } from "../api.js";
import { useAttributes } from "../attributes.js";
import { EmptyState, ErrorNotice, Heading, renderResource } from "../ui/components.js";
import { formatCount, formatNumber, formatPercent } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl, updateUrl, useQuery } from "../ui/navigation.js";
import { useAction, useResource } from "../ui/resource.js";
import { BulkDialog } from "./bulk.js";
import { batches, countDecisions, isSameTag, revision, undoLastBatch } from "./decisions.js";
import { ReviewList, useShortcuts } from "./list.js";
import {
  DEFAULT_MIN_SCORE,
  fetchAuditPage,
  fetchQueuePage,
  getFilters,
  getMinScore,
} from "./pages.js";
import { retryFailedBatches } from "./status.js";

const MODES = [
  { name: "song", label: "By song", lead: "Listen to a song, and decide on its suggested tags." },
  { name: "tag", label: "By tag", lead: "Choose a tag, and decide on its likeliest songs." },
  {
    name: "suspect",
    label: "Suspect tags",
    lead: "Given tags that are probably wrong. Accept one to keep it, or reject it to remove it.",
    isAudit: true,
  },
  {
    name: "missing",
    label: "Missing tags",
    lead: "Tags that labelled songs lack, and probably should have.",
    isAudit: true,
  },
];
const MIN_SCORES = ["0.1", "0.3", "0.5", "0.7", "0.9"];
const MAX_LISTED_TAGS = 200;

export function ReviewView() {
  const query = useQuery();
  const mode = MODES.find(({ name }) => name === query.get("by")) ?? MODES[0];
  const attribute = query.get("attribute") ?? "";
  const attributes = useAttributes();
  const tabs = MODES.map(
    ({ name, label }) => html`
      <a href=${updateUrl("review", query, { by: name, tag: "" })}
        aria-current=${name === mode.name ? "page" : null}>${label}</a>`,
  );
  /** @type {(name: string, label: string, options: string[][]) => unknown} */
  const renderSelect = (name, label, options) => {
    /** @param {{currentTarget: HTMLSelectElement}} event */
    const selectValue = ({ currentTarget: { value } }) =>
      location.assign(updateUrl("review", query, { [name]: value, tag: "" }));
    return html`
      <select aria-label=${label} value=${query.get(name) ?? ""} onChange=${selectValue}>
        ${options.map(([value, text]) => html`<option value=${value}>${text}</option>`)}
      </select>`;
  };
  const attributeOptions = [...new Set([...attributes, attribute])].filter(Boolean);
  const selects = [
    renderSelect("attribute", "Attribute", [
      ["", "All attributes"],
      ...attributeOptions.map((name) => [name, name]),
    ]),
    !mode.isAudit &&
      renderSelect("min_score", "Least score", [
        ["0", "Any score"],
        ...MIN_SCORES.map((score) => [
          score === DEFAULT_MIN_SCORE ? "" : score,
          `Score ${score} or more`,
        ]),
      ]),
    mode.name === "song" &&
      renderSelect("order", "Order", [
        ["", "Most confident first"],
        ["teaching", "Most informative first"],
      ]),
  ];
  return html`
    <${Heading} title="Review" lead=${mode.lead} />
    <div class="toolbar">
      <nav class="tabs" aria-label="Review modes">${tabs}</nav>
      ${selects}
    </div>
    <div class="review ${mode.name === "tag" ? "by-tag" : ""}">
      ${mode.name === "tag" && html`<${TagMenu} query=${query} />`}
      <${Queue} key=${String(query)} query=${query} isAudit=${mode.isAudit} />
    </div>`;
}

/** @param {{query: URLSearchParams}} props */
function TagMenu({ query }) {
  const minScore = getMinScore(query);
  // The address of a tag names its attribute, which must not narrow the menu.
  const attributes = useRef(query.getAll("attribute"));
  if (!query.has("tag")) attributes.current = query.getAll("attribute");
  const request = { attributes: attributes.current, min_score: minScore };
  const resource = useResource(
    () => callRpc("list_review_queue", { ...request, page_size: 1, omit_evidence: true }),
    [JSON.stringify(request)],
  );
  const rows = resource.data?.summary?.tags.slice(0, MAX_LISTED_TAGS).map(
    ({ attribute, tag, count }) => html`
      <li>
        <a href=${updateUrl("review", query, { attribute, tag })}
          aria-current=${(query.has("tag", tag) && query.has("attribute", attribute)) || null}>
          <span>${tag}</span> <span class="value">${formatNumber(count)}</span>
        </a>
      </li>`,
  );
  return html`<nav class="facet tag-menu" aria-label="Tags"><h2>Tags</h2><ul>${rows}</ul></nav>`;
}

/** @param {{query: URLSearchParams, isAudit?: boolean}} props */
function Queue({ query, isAudit }) {
  // A new `request` loads a page. Once the user has acted, the page takes the focus.
  const [request, setRequest] = useState({ pageToken: "", takesFocus: false });
  const [target, setTarget] = useState(/** @type {SongTag | undefined} */ (undefined));
  const [progress, setProgress] = useState(0);
  const [isBulkOpen, setBulkOpen] = useState(false);
  const [undoneLabel, setUndoneLabel] = useState({ text: "", revision: -1 });
  // Only a first page has the count.
  const total = useRef(/** @type {{count: number, loadRevision: number} | null} */ (null));
  const page = useResource(
    async (signal) => {
      const loadRevision = revision.value;
      const data = isAudit
        ? await fetchAuditPage(query, request.pageToken, signal, setProgress)
        : await fetchQueuePage(query, request.pageToken);
      if (data.summary) total.current = { count: Number(data.summary.count), loadRevision };
      return { ...data, loadRevision };
    },
    [request],
  );
  /** @type {(pageToken: string, newTarget?: SongTag) => void} */
  const loadPage = (pageToken, newTarget) => {
    setRequest({ pageToken, takesFocus: true });
    setTarget(newTarget);
  };
  const loadFirstPage = () => loadPage("");
  const loadNextPage = () => page.data?.next_page_token && loadPage(page.data.next_page_token);

  const undo = useAction();
  const undoDecision = () =>
    undo.run(async () => {
      const batch = await undoLastBatch();
      if (!batch) return;
      setUndoneLabel({ text: `Undone: ${batch.label}`, revision: revision.value });
      const [tag] = batch.decisions;
      if (tag && page.data?.items.some((item) => isSameTag(item, tag))) setTarget({ ...tag });
      else loadPage("", tag);
    });
  const canWrite = access.value.can_write;
  const openBulkDialog = () => setBulkOpen(canWrite && !isAudit);
  useShortcuts({ u: undoDecision, b: openBulkDialog, t: retryFailedBatches });

  /** @param {ReviewPage & {loadRevision: number}} data */
  const renderPage = ({ items, loadRevision, next_page_token: nextPageToken }) => {
    if (!items.length) return isAudit ? NO_SUSPECTS : NO_SUGGESTIONS;
    return html`
      <${ReviewList} items=${items} loadRevision=${loadRevision} target=${target}
        takesFocus=${request.takesFocus} onEnd=${loadNextPage} />
      <nav class="pagination" aria-label="Pages">
        <button onClick=${loadFirstPage}>${request.pageToken ? "Back to the start" : "Refresh"}</button>
        ${
          nextPageToken
            ? html`<button onClick=${loadNextPage}>Next page</button>`
            : html`<span class="muted">This is the last page.</span>`
        }
      </nav>`;
  };
  const lastBatch = batches.value.at(-1);
  const lastAction = undoneLabel.revision === revision.value ? undoneLabel.text : lastBatch?.label;
  const openCount =
    total.current && total.current.count - countDecisions(total.current.loadRevision);
  const loadingLabel = isAudit ? `Auditing… ${formatPercent(progress)}` : "Scoring the songs…";
  // Keys must not act on a page that is being replaced. A failure restarts from the first page.
  const resource = { ...page, data: page.isLoading ? undefined : page.data, reload: loadFirstPage };
  const controls = html`
    <button disabled=${!lastBatch} onClick=${undoDecision}><${Icon} name="undo" />Undo</button>
    ${!isAudit && html`<button onClick=${openBulkDialog}>Accept in bulk…</button>`}`;
  return html`
    <div class="stack">
      <div class="toolbar queue-bar">
        <p class="count">
          ${openCount !== null && `${formatCount(Math.max(0, openCount), "suggestion")} to decide`}
        </p>
        <p class="muted" role="status">${lastBatch?.state === "failed" ? "" : lastAction}</p>
        ${canWrite && controls}
      </div>
      ${undo.error && html`<${ErrorNotice} error=${undo.error} retry=${undoDecision} />`}
      <${KeyLegend} hasAlternatives=${query.get("by") === "suspect"} isAudit=${isAudit} />
      ${renderResource(resource, renderPage, loadingLabel)}
      ${
        isBulkOpen &&
        html`<${BulkDialog} filters=${getFilters(query)} onClose=${() => setBulkOpen(false)}
          onAccept=${loadFirstPage} />`
      }
    </div>`;
}

/** @param {{hasAlternatives: boolean, isAudit?: boolean}} props */
function KeyLegend({ hasAlternatives, isAudit }) {
  const { can_listen: canListen, can_write: canWrite } = access.value;
  const entries = [
    canListen && ["Space", "play"],
    canWrite && ["A", "accept"],
    canWrite && ["R", "reject"],
    canWrite && hasAlternatives && ["X", "replace"],
    ["↓", "next"],
    ["N", "next song"],
    canWrite && ["U", "undo"],
    canListen && !isAudit && ["1–3", "evidence"],
    canListen && ["→", "seek"],
  ];
  const items = entries.map((entry) => entry && html`<li><kbd>${entry[0]}</kbd> ${entry[1]}</li>`);
  return html`<ul class="key-legend" aria-label="Keys">${items}</ul>`;
}

const NO_SUGGESTIONS = html`
  <${EmptyState} icon="accept" title="Nothing to review"
    text="No undecided suggestion matches. Lower the least score, add songs, or train again.">
    <a class="button" href=${buildUrl("overview")}>Go to the overview</a>
  <//>`;
const NO_SUSPECTS = html`
  <${EmptyState} icon="accept" title="Nothing to review"
    text="The audit found nothing here. It needs songs that have both audio and tags." />`;
