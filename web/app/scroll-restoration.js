// Gives back the scroll position and the focused link after Back, Forward or a reload. The browser's own attempt comes
// too early, before the view has loaded its data.

import { entryKey, entryStore } from "./history-entry.js";
import { currentRoute } from "./router.js";

/** @typedef {{ top: number, href?: string }} Place */

/** A view that has not grown to its old place by then has changed, and a later jump would surprise. */
const RESTORE_MILLIS = 10_000;

/** @type {import("./history-entry.js").EntryStore<Place>} */
const places = entryStore("places");

/** Two URLs that differ in this show other contents, to be read from the top. */
function contentsOfRoute() {
  const { names, query } = currentRoute();
  return JSON.stringify([names, query.get("page")]);
}

/**
 * Wraps `show`, which renders the current URL into `main`.
 * @type {(main: HTMLElement, show: () => void) => () => void}
 */
export function withScrollRestoration(main, show) {
  /** @type {{ key: string, contents: string, restoring?: AbortController } | undefined} */
  let current;

  function record() {
    // Until the old place has been reached, it is the one to keep.
    if (!current || current.restoring?.signal.aborted === false) return;
    const href = main.querySelector("a:focus")?.getAttribute("href") ?? undefined;
    places.set(current.key, { top: scrollY, href });
  }

  history.scrollRestoration = "manual";
  addEventListener("pagehide", record);
  return () => {
    record();
    const previous = current;
    previous?.restoring?.abort();
    current = { key: entryKey(), contents: contentsOfRoute() };
    show();
    const place = places.get(current.key);
    if (place) current.restoring = restore(main, place);
    else if (current.contents !== previous?.contents) scrollTo(0, 0);
  };
}

/**
 * Tries at each change of the view, until it succeeds or the user takes over.
 * @type {(main: HTMLElement, place: Place) => AbortController}
 */
function restore(main, { top, href }) {
  const restoring = new AbortController();
  const stop = () => restoring.abort();
  function attempt() {
    const link = [...main.querySelectorAll("a")].find((candidate) => candidate.getAttribute("href") === href);
    link?.focus({ preventScroll: true });
    scrollTo(0, top);
    if ((link || !href) && Math.abs(scrollY - top) < 1) stop();
  }
  const observer = new MutationObserver(attempt);
  observer.observe(main, { childList: true, subtree: true });
  restoring.signal.addEventListener("abort", () => observer.disconnect());
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stop, { signal: restoring.signal });
  setTimeout(stop, RESTORE_MILLIS);
  attempt();
  return restoring;
}
