// The dialog that accepts every suggestion above a score, after showing what that would do.

/** @import { ReviewPage } from "../types" */

import { useMemo, useState } from "preact/hooks";
import { callRpc, createRequestId, hasReason } from "../api.js";
import { Dialog, ErrorNotice, Notice, renderResource, Statistic } from "../ui/components.js";
import { formatCount, formatNumber, formatPercent } from "../ui/format.js";
import { html } from "../ui/html.js";
import { delay, useAction, useResource } from "../ui/resource.js";
import { recordSavedBatch } from "./decisions.js";

const DEFAULT_MIN_SCORE = 0.9;
const DEBOUNCE_MILLISECONDS = 150;

/**
 * @param {{filters: {attributes: string[], tags: string[]}, onAccept: () => void,
 *   onClose: () => void}} props
 */
export function BulkDialog({ filters, onAccept, onClose }) {
  const [minScore, setMinScore] = useState(DEFAULT_MIN_SCORE);
  const queue = { ...filters, min_score: minScore };
  const preview = useResource(
    async (signal) => {
      await delay(DEBOUNCE_MILLISECONDS, signal);
      return callRpc("list_review_queue", { ...queue, page_size: 1, omit_evidence: true });
    },
    [minScore],
  );
  const requestId = useMemo(createRequestId, [preview.data]);
  const { run, isRunning, error } = useAction();
  const count = Number(preview.data?.summary?.count ?? 0);

  async function acceptSuggestions() {
    try {
      const request = { queue, expected_count: count, request_id: requestId };
      const { batch_id: batchId, changed } = await callRpc("accept_suggestions", request);
      recordSavedBatch(batchId, `Accepted ${formatCount(changed, "suggestion")}`);
      onClose();
      onAccept();
    } catch (failure) {
      if (hasReason(failure, "QUEUE_CHANGED")) preview.reload();
      throw failure;
    }
  }
  /** @param {{currentTarget: HTMLInputElement}} event */
  const updateMinScore = (event) => setMinScore(event.currentTarget.valueAsNumber);
  const scope = [...filters.attributes, ...filters.tags].join(": ") || "all attributes";
  return html`
    <${Dialog} title="Accept in bulk" onClose=${onClose}>
      <label class="stack compact">
        <span>Suggestions for <b>${scope}</b> that score at least <b>${minScore.toFixed(2)}</b></span>
        <input type="range" min="0.05" max="1" step="0.01" value=${minScore} disabled=${isRunning}
          style=${{ "--fraction": (minScore - 0.05) / 0.95 }} onInput=${updateMinScore} />
      </label>
      <div class="stack" aria-busy=${preview.isLoading} aria-live="polite">
        ${renderResource(preview, renderPreview, "Counting…")}
      </div>
      ${error && html`<${ErrorNotice} error=${error} />`}
      <footer>
        <p class="muted">Undo reverts all of them.</p>
        <button onClick=${onClose}>Cancel</button>
        <button class="primary" disabled=${!count || preview.isLoading || isRunning}
          onClick=${() => run(acceptSuggestions)}>Accept ${formatNumber(count)}</button>
      </footer>
    <//>`;
}

/** @param {ReviewPage} page */
function renderPreview({ summary }) {
  const { count = 0, song_count = 0, pretrained_count = 0, expected_precision } = summary ?? {};
  const precision = expected_precision === undefined ? "–" : formatPercent(expected_precision);
  const warning =
    `Pretrained suggestions among them: ${formatNumber(pretrained_count)}. Their scores are ` +
    "not calibrated on this catalogue, so the precision may be lower.";
  return html`
    <dl class="statistics">
      <${Statistic} label="Suggestions" value=${formatNumber(count)} />
      <${Statistic} label="Songs" value=${formatNumber(song_count)} />
      <${Statistic} label="Expected precision" value=${precision} />
    </dl>
    ${Number(pretrained_count) > 0 && html`<${Notice} text=${warning} />`}`;
}
