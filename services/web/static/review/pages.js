// Fetches a page of the review queue or of the audit, as the review view's address selects.

/** @import { ReviewPage } from "../types" */

import { callRpc } from "../api.js";
import { delay } from "../ui/resource.js";

export const DEFAULT_MIN_SCORE = "0.3";
const PAGE_SIZE = 30;
const POLL_MILLISECONDS = 300;

/** @param {URLSearchParams} query */
export const getMinScore = (query) => query.get("min_score") || DEFAULT_MIN_SCORE;

/** @param {URLSearchParams} query */
export const getFilters = (query) => ({
  attributes: query.getAll("attribute"),
  tags: query.getAll("tag"),
});

/** @type {(query: URLSearchParams, pageToken: string) => Promise<ReviewPage>} */
export function fetchQueuePage(query, pageToken) {
  return callRpc("list_review_queue", {
    ...getFilters(query),
    min_score: getMinScore(query),
    order: query.get("by") === "tag" ? "confidence" : (query.get("order") ?? "song"),
    page_size: PAGE_SIZE,
    page_token: pageToken,
  });
}

/**
 * Polls until the audit's scores are computed.
 * @param {URLSearchParams} query
 * @param {string} pageToken
 * @param {AbortSignal} signal
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<ReviewPage>}
 */
export async function fetchAuditPage(query, pageToken, signal, onProgress) {
  const request = {
    attributes: query.getAll("attribute"),
    missing: query.get("by") === "missing",
    page_size: PAGE_SIZE,
  };
  let page = await callRpc("audit_tags", { ...request, page_token: pageToken });
  while (page.pending) {
    onProgress(page.progress);
    await delay(POLL_MILLISECONDS, signal);
    page = await callRpc("audit_tags", { ...request, page_token: page.next_page_token });
  }
  const items = page.tags.map((tag) => ({ ...tag, song_id: tag.id }));
  return { items, next_page_token: page.next_page_token };
}
