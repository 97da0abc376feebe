// Addresses are in the fragment, with their query, so that they also work from file://.

import { useHashLocation } from "wouter-preact/use-hash-location";

/**
 * @param {string} path
 * @param {Record<string, string> | URLSearchParams} parameters
 */
export function buildUrl(path, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `#/${path}${query && "?"}${query}`;
}

/**
 * Returns the address of `path` with `query`, and with `changes`. An empty value removes its key.
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {Record<string, string | string[]>} changes
 */
export function updateUrl(path, query, changes) {
  const parameters = new URLSearchParams(query);
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values].flat().filter(Boolean)) parameters.append(name, value);
  }
  return buildUrl(path, parameters);
}

/** The router's location hook: the fragment's path, without its query. */
export function usePath() {
  const [address, navigate] = useHashLocation();
  return /** @type {const} */ ([address.split("?")[0], navigate]);
}

export function useQuery() {
  const [address] = useHashLocation();
  return new URLSearchParams(address.replace(/^[^?]*/, ""));
}

/** Scrolls to the position that the shell stored in the current history entry. */
export const restoreScroll = () => scrollTo(0, history.state?.scroll ?? 0);

/**
 * Whether `event` is a single key that no text field, dialog or browser shortcut should receive.
 * @param {KeyboardEvent} event
 */
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey) &&
  !(event.target instanceof Element && event.target.closest("input, select, dialog"));
