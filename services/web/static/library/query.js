// Converts between the library's address and SearchSongs' fields.

import { updateUrl } from "../ui/navigation.js";

export const PAGE_SIZE = 25;
export const FILTER_NAMES = ["tag", "not", "bpm", "key"];

/**
 * Returns a SongQuery. `bpm` is LOW:HIGH, as on the command line.
 * @param {URLSearchParams} query
 */
export function buildSongQuery(query) {
  const [min, max] = query.get("bpm")?.split(":") ?? [];
  return {
    text: query.get("q") ?? "",
    tags: query.getAll("tag"),
    excluded_tags: query.getAll("not"),
    keys: query.getAll("key"),
    bpm: query.get("bpm") ? { min: min || 0, max: max || 0 } : undefined,
    like_id: query.get("like") || undefined,
  };
}

/** @param {URLSearchParams} query */
export const getPageNumber = (query) => Math.max(1, Math.trunc(Number(query.get("page"))) || 1);

/**
 * Returns the address of the first page after `changes`, unless they name a page.
 * @type {(query: URLSearchParams, changes: Record<string, string | string[]>) => string}
 */
export const buildLibraryUrl = (query, changes) =>
  updateUrl("library", query, { page: "", ...changes });

/**
 * Returns the address with the filter `name=value` added, or removed if `query` has it.
 * @type {(query: URLSearchParams, name: string, value: string) => string}
 */
export function toggleFilter(query, name, value) {
  const otherValues = name === "bpm" ? [] : query.getAll(name).filter((other) => other !== value);
  const values = query.has(name, value) ? otherValues : [...otherValues, value];
  return buildLibraryUrl(query, { [name]: values });
}

/** @param {string} range */
export function formatTempoRange(range) {
  const [min, max] = range.split(":").map((bound) => Math.round(Number(bound)));
  if (!max) return `${min} bpm and over`;
  return min ? `${min}–${max} bpm` : `under ${max} bpm`;
}
