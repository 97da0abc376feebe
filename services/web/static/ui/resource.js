// The state of asynchronous work, for a component.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";

/**
 * While `isLoading`, `data` is the previous result.
 * @template Data
 * @typedef {{data?: Data, error?: Error, isLoading: boolean, reload: () => void}} Resource
 */

/**
 * Calls `load` whenever `dependencies` change. The result of a superseded call is ignored.
 * @template Data
 * @param {(signal: AbortSignal) => Promise<Data>} load
 * @param {unknown[]} dependencies
 * @returns {Resource<Data>}
 */
export function useResource(load, dependencies) {
  const [attempt, setAttempt] = useState(0);
  const controller = useMemo(() => new AbortController(), [...dependencies, attempt]);
  const [result, setResult] = useState(
    /** @type {{data?: Data, error?: Error, controller?: AbortController}} */ ({}),
  );
  useLayoutEffect(() => {
    const { signal } = controller;
    load(signal).then(
      (data) => signal.aborted || setResult({ data, controller }),
      (error) => signal.aborted || setResult({ error, controller }),
    );
    return () => controller.abort();
  }, [controller]);
  const isLoading = result.controller !== controller;
  const reload = () => setAttempt((count) => count + 1);
  return { data: result.data, error: isLoading ? undefined : result.error, isLoading, reload };
}

/** Returns `run`, which calls an action and records its progress and its error. */
export function useAction() {
  const [state, setState] = useState(
    /** @type {{isRunning: boolean, error?: Error}} */ ({ isRunning: false }),
  );
  /** @param {() => Promise<unknown>} action */
  async function run(action) {
    setState({ isRunning: true });
    await action().then(
      () => setState({ isRunning: false }),
      (error) => setState({ isRunning: false, error }),
    );
  }
  return { ...state, run };
}

/**
 * Resolves after `milliseconds`, or rejects if `signal` has been aborted by then.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function delay(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
