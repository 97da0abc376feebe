// The controls of a decision, and the notice of those that could not be saved.

/** @import { SongTag, Verdict } from "../types" */

import { access } from "../api.js";
import { Prose } from "../ui/components.js";
import { formatCount } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { discardBatch, failedBatches, retryBatch, submitDecisions } from "./decisions.js";

export const VERDICT_LABELS = { accept: "Accepted", reject: "Rejected", clear: "Withdrew" };

/** @type {(tag: SongTag, decision: Verdict) => void} */
export const decideTag = (tag, decision) =>
  submitDecisions([{ ...tag, decision }], `${VERDICT_LABELS[decision]} “${tag.tag}”`);

/**
 * Absent if the token may not write. Pressing the current verdict's button withdraws it.
 * @param {{tag: string, verdict?: Verdict, onDecide: (verdict: Verdict) => void}} props
 */
export function DecisionButtons({ tag, verdict, onDecide }) {
  if (!access.value.can_write) return null;
  /** @type {(value: Verdict, label: string, icon: string) => unknown} */
  const renderButton = (value, label, icon) => html`
    <button class="icon-button ${value}" aria-label="${label} ${tag}" title=${label}
      aria-pressed=${verdict === value}
      onClick=${() => onDecide(verdict === value ? "clear" : value)}>
      <${Icon} name=${icon} />
    </button>`;
  return html`
    <span class="decision-buttons">
      ${renderButton("accept", "Accept", "accept")}${renderButton("reject", "Reject", "close")}
    </span>`;
}

/** @param {{batch: import("./decisions.js").Batch}} props */
export function RetryButton({ batch }) {
  return html`
    <button class="small failure" title=${batch.error?.message} onClick=${() => retryBatch(batch)}>
      Not saved: retry
    </button>`;
}

export const retryFailedBatches = () => failedBatches.value.forEach(retryBatch);

export function UnsavedDecisions() {
  const failures = failedBatches.value;
  if (!failures.length) return null;
  const causes = new Set(failures.map((batch) => batch.error?.message));
  return html`
    <section class="notice error" aria-label="Unsaved decisions">
      <p role="alert">
        <b>${formatCount(failures.length, "decision")} not saved. </b>
        <${Prose} text=${[...causes].join(" ")} />
      </p>
      <button class="small primary" onClick=${retryFailedBatches}>Retry</button>
      <button class="small" onClick=${() => failures.forEach(discardBatch)}>Discard</button>
    </section>`;
}
