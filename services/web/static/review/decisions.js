// This tab's decisions. They are sent in order, and each can be retried or undone.

/** @import { SongTag, TagDecision } from "../types" */
/**
 * One ReviewTags batch. `revision` is the value of that signal after it was saved.
 * @typedef {{requestId: string, label: string, decisions: TagDecision[], batchId?: number,
 *   state: "saving" | "saved" | "failed", error?: Error, revision?: number}} Batch
 */

import { computed, signal } from "@preact/signals";
import { callRpc, createRequestId } from "../api.js";

const MAX_UNDO_DEPTH = 500;

export const batches = signal(/** @type {Batch[]} */ ([]));
export const failedBatches = computed(() =>
  batches.value.filter(({ state }) => state === "failed"),
);
/** Increases whenever the server has stored a batch, or undone one. */
export const revision = signal(0);

/** @type {Promise<unknown>} */
let lastCall = Promise.resolve();

/** @type {<Result>(call: () => Promise<Result>) => Promise<Result>} */
function enqueueCall(call) {
  const result = lastCall.then(call);
  lastCall = result.catch(() => {});
  return result;
}

/** @type {(a: SongTag, b: SongTag) => boolean} */
export const isSameTag = (a, b) =>
  a.song_id === b.song_id &&
  a.attribute === b.attribute &&
  a.tag.toLowerCase() === b.tag.toLowerCase();

/**
 * Returns the latest decision on `tag`, with its batch. Batches that were saved at or before
 * `minRevision` are ignored, since data that was loaded then reflects them already.
 * @type {(tag: SongTag, minRevision: number) => (Batch & TagDecision) | undefined}
 */
export function findDecision(tag, minRevision) {
  for (const batch of batches.value.toReversed()) {
    const decision = batch.decisions.find((other) => isSameTag(other, tag));
    if (decision && (batch.revision ?? Infinity) > minRevision) return { ...batch, ...decision };
  }
}

/**
 * Returns the number of tags that were accepted or rejected, and saved after `minRevision`.
 * @param {number} minRevision
 */
export function countDecisions(minRevision) {
  const entries = batches.value
    .filter((batch) => (batch.revision ?? 0) > minRevision)
    .flatMap((batch) => batch.decisions)
    .map(({ decision, ...tag }) => /** @type {const} */ ([JSON.stringify(tag), decision]));
  return [...new Map(entries).values()].filter((decision) => decision !== "clear").length;
}

/** @type {(decisions: TagDecision[], label: string) => void} */
export function submitDecisions(decisions, label) {
  const messages = decisions.map(({ song_id, attribute, tag, decision }) => ({
    song_id,
    attribute,
    tag,
    decision,
  }));
  const requestId = createRequestId();
  appendBatch({ requestId, label, decisions: messages, state: "saving" });
  retryBatch({ requestId });
}

/** @type {(batchId: number, label: string) => void} */
export function recordSavedBatch(batchId, label) {
  const requestId = createRequestId();
  appendBatch({ requestId, label, decisions: [], batchId, state: "saved" });
  revision.value++;
}

/**
 * The request id makes this safe if an earlier attempt was stored, and only its response lost.
 * @param {{requestId: string}} batch
 */
export function retryBatch({ requestId }) {
  updateBatch(requestId, { state: "saving", error: undefined });
  enqueueCall(async () => {
    const batch = batches.value.find((other) => other.requestId === requestId);
    if (!batch) return;
    try {
      const request = { decisions: batch.decisions, request_id: requestId };
      const { batch_id: batchId } = await callRpc("review_tags", request);
      updateBatch(requestId, { state: "saved", batchId, revision: ++revision.value });
      // Retrying an earlier decision on the same tag would overwrite this one.
      const earlier = batches.value.slice(0, batches.value.findIndex(hasId(requestId)));
      earlier.filter((other) => isSupersededBy(other, batch)).forEach(discardBatch);
    } catch (error) {
      updateBatch(requestId, { state: "failed", error: /** @type {Error} */ (error) });
    }
  });
}

/** @param {{requestId: string}} batch */
export function discardBatch({ requestId }) {
  batches.value = batches.value.filter((batch) => batch.requestId !== requestId);
}

/** Undoes the last batch, once it has been sent, and returns it. A failed one is discarded. */
export function undoLastBatch() {
  const earlierIds = new Set(batches.value.map((batch) => batch.requestId));
  return enqueueCall(async () => {
    const batch = batches.value.findLast(({ requestId }) => earlierIds.has(requestId));
    if (!batch) return undefined;
    // The id 0 is of a batch that changed nothing, and would undo another.
    if (batch.batchId) {
      const request_id = `${batch.requestId}-undo`;
      await callRpc("review_tags", { undo: true, batch_id: batch.batchId, request_id });
      revision.value++;
    }
    discardBatch(batch);
    return batch;
  });
}

/** @type {(requestId: string) => (batch: Batch) => boolean} */
const hasId = (requestId) => (batch) => batch.requestId === requestId;

/** @type {(batch: Batch, laterBatch: Batch) => boolean} */
const isSupersededBy = (batch, laterBatch) =>
  batch.state === "failed" &&
  batch.decisions.some((tag) => laterBatch.decisions.some((other) => isSameTag(tag, other)));

/** @param {Batch} batch */
function appendBatch(batch) {
  const firstIndex = batches.value.length + 1 - MAX_UNDO_DEPTH;
  const kept = batches.value.filter(({ state }, index) => index >= firstIndex || state !== "saved");
  batches.value = [...kept, batch];
}

/** @type {(requestId: string, changes: Partial<Batch>) => void} */
function updateBatch(requestId, changes) {
  batches.value = batches.value.map((batch) =>
    batch.requestId === requestId ? { ...batch, ...changes } : batch,
  );
}

addEventListener("beforeunload", (event) => {
  if (batches.value.some(({ state }) => state !== "saved")) event.preventDefault();
});
