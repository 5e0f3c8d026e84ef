// Keeps a view up to date by polling, for as long as the tab is visible.

import { ApiError } from "./api.js";

const DEFAULT_INTERVAL_MILLIS = 2000;

/**
 * @template T
 * @param {AbortSignal} signal
 * @param {object} options
 * @param {(signal: AbortSignal) => Promise<T>} options.load Its signal aborts once the answer is of no use.
 * @param {(data: T) => void} options.show
 * @param {(error: ApiError) => void} options.fail
 * @param {(data: T) => number} [options.interval] In milliseconds. After `Infinity`, only a refresh loads again.
 * @param {boolean} [options.keepStale] Keep the last data while the NameNode is offline. The shell shows a notice.
 * @returns {() => Promise<void>} Refreshes at once.
 */
export function poll(signal, { load, show, fail, interval = () => DEFAULT_INTERVAL_MILLIS, keepStale = true }) {
  let latest = new AbortController();
  let timer = 0;
  let isShown = false;

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    latest.abort();
    latest = new AbortController();
    const unwanted = latest.signal;
    const outcome = await load(unwanted).catch(ApiError.caught);
    if (unwanted.aborted) return;
    const failed = outcome instanceof ApiError;
    isShown = !failed || (isShown && keepStale && outcome.isOffline);
    if (!failed) show(outcome);
    else if (!isShown) fail(outcome);
    const wait = failed ? DEFAULT_INTERVAL_MILLIS : interval(outcome);
    if (wait < Infinity) timer = setTimeout(whenVisible, wait);
  }

  function whenVisible() {
    if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true, signal });
    else refresh();
  }

  signal.addEventListener("abort", () => latest.abort());
  refresh();
  return refresh;
}
