// The signed-in user's token. It is kept in localStorage, because a cookie would also be sent to every other port of
// this host.

import { storageIfAllowed } from "./storage.js";

const storage = storageIfAllowed();
/** Long enough for a browser to begin a download. */
const COOKIE_SECONDS = 10;

export const canKeepToken = storage !== undefined;

export const token = () => storage?.getItem("token") ?? undefined;

/** @type {(candidate?: string) => Record<string, string>} */
export const authorization = (candidate = token()) => ({ ...(candidate && { Authorization: `Bearer ${candidate}` }) });

/**
 * Reloads the page, so that no state of one user is left for the next.
 * @param {string} [next] Without one, signs out.
 */
export function switchToken(next) {
  if (next) storage?.setItem("token", next);
  else storage?.removeItem("token");
  location.reload();
}

/**
 * Authenticates a download with a short-lived cookie, scoped to that route. A link cannot send a header, and a token in
 * its URL would stay in the browser's history.
 * @param {Event} event
 */
function setDownloadCookie({ target }) {
  const link = target instanceof Element && target.closest("a[download]");
  if (!(link instanceof HTMLAnchorElement) || !token()) return;
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `dfs-token=${token()}; Path=${link.pathname}; Max-Age=${COOKIE_SECONDS}; SameSite=Strict${secure}`;
}

for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, setDownloadCookie, { capture: true });
// Another tab has signed in or out.
addEventListener("storage", ({ key }) => key === "token" && location.reload());
