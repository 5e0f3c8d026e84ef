// The app shell around every view: navigation, cluster health, the theme, and cluster-wide notices.

import { computeProblem, storageProblem } from "../cluster/health.js";
import { badge, iconButton } from "../widgets/basics.js";
import { icon } from "../widgets/icons.js";
import { notice, withCode } from "../widgets/states.js";
import * as api from "./api.js";
import { switchToken, token } from "./credentials.js";
import { h, render } from "./dom.js";
import { label } from "./format.js";
import { poll } from "./poll.js";
import { currentRoute, link, onNavigation } from "./router.js";
import { storageIfAllowed } from "./storage.js";

/** @import { Cluster, Worker } from "./types.js" */

const SECTIONS = /** @type {const} */ (["files", "jobs", "cluster", "trash"]);

/** @param {HTMLElement} main */
export function shell(main) {
  const health = h("a.health", { href: link("/cluster") });
  const user = h("span.user");
  const notices = h("div.news");
  watchCluster(health, user, notices);
  addEventListener("keydown", focusFilter);
  // Without this, the browser would navigate to a file that is dropped outside the drop zone.
  for (const type of /** @type {const} */ (["dragover", "drop"])) {
    addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  }
  const skip = h("button.button.skip", { on: { click: () => main.focus() } }, "Skip to the content");
  const brand = h(
    "a.brand",
    { href: link("/files"), "aria-label": "dfs" },
    h("img", { src: "/ui/logo.svg", alt: "" }),
    h("span", "dfs"),
  );
  const signOut = token() && iconButton("signOut", "Sign out", () => switchToken());
  return [h("header.top", h("div.top-row", skip, brand, sections(), health, user, themeButton(), signOut)), notices];
}

function sections() {
  const nav = h("nav.sections", { "aria-label": "Sections" });
  const entry = (/** @type {typeof SECTIONS[number]} */ name) =>
    h(
      "a",
      { href: link(`/${name}`), "aria-current": currentRoute().names[0] === name && "page" },
      icon(name),
      label(name),
    );
  const show = () => render(nav, SECTIONS.map(entry));
  onNavigation(show);
  show();
  return nav;
}

/**
 * The NameNode and the scheduler are polled apart, so that the silence of one does not hold up news of the other.
 * @type {(health: HTMLElement, user: HTMLElement, notices: HTMLElement) => void}
 */
function watchCluster(health, user, notices) {
  /** @type {{ cluster?: Cluster | api.ApiError, workers?: Worker[] | api.ApiError }} */
  const known = {};
  /** @param {typeof known} news */
  function learn(news) {
    const { cluster, workers } = Object.assign(known, news);
    if (!cluster) return;
    render(health, healthBadges(cluster, workers));
    render(notices, clusterNotice(cluster));
  }
  poll(api.unauthorized, {
    load: (unwanted) => Promise.all([api.cluster(unwanted), api.session()]),
    keepStale: false,
    fail: (cluster) => learn({ cluster }),
    show([cluster, session]) {
      render(user, icon("user"), session.user);
      learn({ cluster });
    },
  });
  poll(api.unauthorized, {
    load: api.workers,
    keepStale: false,
    fail: (error) => learn({ workers: error.isOffline ? undefined : error }),
    show: (workers) => learn({ workers }),
  });
}

/** @type {(cluster: Cluster | api.ApiError, workers?: Worker[] | api.ApiError) => HTMLElement[]} */
function healthBadges(cluster, workers) {
  if (cluster instanceof Error) {
    return [badge("bad", cluster.kind === "no_leader" ? "No leader" : "NameNode unreachable")];
  }
  const problems = [storageProblem(cluster), workers && computeProblem(workers)].filter((problem) => !!problem);
  if (problems.length > 0) return problems.map(({ tone, text }) => badge(tone, text));
  return [workers ? badge("good", "Healthy") : badge("quiet", "Checking")];
}

/** @param {Cluster | api.ApiError} cluster */
function clusterNotice(cluster) {
  if (cluster instanceof Error) {
    return notice("bad", withCode(cluster.message), " This page may be out of date, and will catch up by itself.");
  }
  if (cluster.disk_full) return notice("bad", "The NameNode refuses changes: ", withCode(cluster.disk_full));
  const safeMode = `Safe mode: ${cluster.safe_mode_reason}. Files can be read, but not changed.`;
  return cluster.safe_mode && notice("warn", withCode(safeMode));
}

/** The theme follows the system's until the user picks the other one. */
function themeButton() {
  const page = document.documentElement;
  const storage = storageIfAllowed();
  page.dataset.theme = storage?.getItem("theme") ?? "";
  return iconButton("theme", "Switch between light and dark", () => {
    const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
    page.dataset.theme = (page.dataset.theme || system) === system ? other : "";
    storage?.setItem("theme", page.dataset.theme);
  });
}

/** @param {KeyboardEvent} event */
function focusFilter(event) {
  const filter = document.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || !(filter instanceof HTMLElement)) return;
  event.preventDefault();
  filter.focus();
}
