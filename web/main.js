// The entry point: builds the page, and shows the view that the URL names.

import { unauthorized } from "./app/api.js";
import { h } from "./app/dom.js";
import { currentRoute, navigate, link, onNavigation, setTitle } from "./app/router.js";
import { withScrollRestoration } from "./app/scroll-restoration.js";
import { shell } from "./app/shell.js";
import { showSignIn } from "./app/sign-in.js";
import { clusterView } from "./cluster/cluster.js";
import { pathView } from "./files/path.js";
import { trashView } from "./files/trash.js";
import { uploadTray } from "./files/uploads.js";
import { editorView } from "./jobs/editor.js";
import { jobView } from "./jobs/job.js";
import { jobListView } from "./jobs/list.js";
import { emptyState } from "./widgets/states.js";
import { toasts } from "./widgets/toast.js";

/** @import { View } from "./app/router.js" */

/** @type {View} */
function unknownView(root) {
  setTitle("No such page");
  const home = h("a.button", { href: link("/files") }, "Go to the files");
  root.append(h("section.card", emptyState("warning", "There is no such page", "Check the link.", home)));
  return () => {};
}

/**
 * @param {string[]} names
 * @returns {View}
 */
function viewOf([section, name, ...rest]) {
  if (section === "files") return pathView;
  if (section === "trash" && !name) return trashView;
  if (section === "cluster" && !name) return clusterView;
  if (section !== "jobs" || rest.length > 0) return unknownView;
  if (!name) return jobListView;
  return name === "new" ? editorView : jobView;
}

const main = h("main", { tabindex: -1 });
let shown = { path: "", stop: new AbortController(), update: () => {} };

function show() {
  const { names } = currentRoute();
  const path = names.join("/");
  if (!path) return navigate(link("/files"), { replace: true });
  if (path === shown.path) return shown.update();
  shown.stop.abort();
  const root = h("div.stack");
  const stop = new AbortController();
  const isFirst = !shown.path;
  main.replaceChildren(root);
  if (!isFirst) main.focus({ preventScroll: true });
  shown = { path, stop, update: viewOf(names)(root, stop.signal) };
}

document.body.append(...shell(main), main, h("div.corner", toasts, uploadTray));
unauthorized.addEventListener("abort", () => {
  shown.stop.abort();
  showSignIn(unauthorized.reason);
});
const showInPlace = withScrollRestoration(main, show);
onNavigation(showInPlace, unauthorized);
showInPlace();
