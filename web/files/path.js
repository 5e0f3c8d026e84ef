// The view of a path: fetches its status, and delegates to the directory view or the file view.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { nameOf, parentOf } from "../app/format.js";
import { poll } from "../app/poll.js";
import { currentRoute, fileLink, setTitle } from "../app/router.js";
import { errorState, loading } from "../widgets/states.js";
import { directoryView, listingQuery } from "./directory.js";
import { fileView } from "./file.js";

/**
 * @typedef {object} PathContext
 * @property {string} path
 * @property {HTMLElement} actions Beside the path.
 * @property {HTMLElement} body
 * @property {() => void} refresh
 * @property {AbortSignal} signal
 */
/** @typedef {(context: PathContext) => (page: import("../app/types.js").Page) => void} PathView */

/** @type {import("../app/router.js").View} */
export function pathView(root, signal) {
  const path = `/${currentRoute().names.slice(1).join("/")}`;
  const actions = h("div.actions");
  const body = h("div.stack", loading());
  setTitle(nameOf(path) || "Files");
  root.append(h("div.page-head", breadcrumbs(path), actions), body);

  /** @type {{ id: number, show: ReturnType<PathView> } | undefined} */
  let shown;
  let stop = new AbortController();
  function clear() {
    stop.abort();
    shown = undefined;
    stop = new AbortController();
    actions.replaceChildren();
  }

  const refresh = poll(signal, {
    load: (unwanted) => api.page(path, listingQuery(), unwanted),
    // The NameNode scans every entry for each page, so a huge directory is polled less often.
    interval: ({ status }) => 2000 + status.children / 50,
    show(page) {
      if (shown?.id !== page.status.id) {
        clear();
        body.replaceChildren();
        const view = page.status.kind === "directory" ? directoryView : fileView;
        const context = { path, actions, body, refresh, signal: AbortSignal.any([signal, stop.signal]) };
        shown = { id: page.status.id, show: view(context) };
      }
      shown.show(page);
    },
    fail(error) {
      clear();
      const up = path !== "/" && h("a.button", { href: fileLink(parentOf(path)) }, "Go up one folder");
      render(body, h("section.card", { key: "error" }, errorState(error, up)));
    },
  });
  return refresh;
}

/** @param {string} path */
function breadcrumbs(path) {
  const names = path.split("/").filter(Boolean);
  const crumbs = ["Files", ...names].map((name, depth) => {
    const target = fileLink(`/${names.slice(0, depth).join("/")}`);
    return h("li", depth === names.length ? h("h1", h("bdi", name)) : h("a", { href: target }, h("bdi", name)));
  });
  return h("nav.breadcrumbs", { "aria-label": "Path" }, h("ol", crumbs));
}
