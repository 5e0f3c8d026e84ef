// Empty, loading and error states, and notices.

import { h } from "../app/dom.js";
import { icon } from "./icons.js";

/** @import { ApiError } from "../app/api.js" */
/** @import { Child } from "../app/dom.js" */
/** @import { Tone } from "./basics.js" */
/** @import { IconName } from "./icons.js" */

/** @type {(name: IconName, title: string, advice: Child, ...actions: Child[]) => HTMLElement} */
export const emptyState = (name, title, advice, ...actions) =>
  h("div.empty", h("div.empty-icon", icon(name)), h("h2", title), h("p", advice), h("div.actions", actions));

export const loading = () => h("div.loading", { role: "status" }, "Loading…");

/** @type {(tone: Tone, ...text: Child[]) => HTMLElement} */
export const notice = (tone, ...text) =>
  h(
    `div.notice.${tone}`,
    { role: tone === "bad" ? "alert" : "status" },
    icon(tone === "bad" || tone === "warn" ? "warning" : "info"),
    h("div", text),
  );

/** @type {Record<string, [string, string]>} A title and advice for each kind of error that has its own. */
const EXPLANATIONS = {
  not_found: ["Nothing is at this path", "It may have been renamed or deleted."],
  no_such_job: ["There is no such job", "Check the link. Old jobs are forgotten in time."],
  no_scheduler: ["No scheduler is running", ""],
  unreachable: ["The scheduler does not answer", "Check that `dfs scheduler` is running. This page will catch up."],
  offline: ["The cluster cannot be reached", "Check that `dfs up` or `dfs namenode` is still running."],
  no_leader: ["The cluster has no leader", "More than half of its NameNodes must be running. This page will catch up."],
  permission_denied: ["You may not see this", "Ask its owner for access."],
  block_unreadable: ["This file cannot be read", "Its blocks show which DataNodes are needed."],
};

/** @type {(error: ApiError, ...actions: Child[]) => HTMLElement} */
export function errorState(error, ...actions) {
  const [title, advice] = EXPLANATIONS[error.kind] ?? ["This cannot be shown", ""];
  return emptyState("warning", title, [withCode(error.message), h("br"), withCode(advice)], actions);
}

/**
 * Renders the backtick-quoted parts of a message as code.
 * @param {string} message
 */
export const withCode = (message) =>
  message.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
