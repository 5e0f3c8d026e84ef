// A job's state and progress, shared by the job list and the job's page.

import { now } from "../app/api.js";
import { h } from "../app/dom.js";
import { duration, label, sum } from "../app/format.js";
import { link } from "../app/router.js";
import { badge, meter } from "../widgets/basics.js";

/** @import { Attempt, Job } from "../app/types.js" */

const TONES = /** @type {const} */ ({
  running: "busy",
  succeeded: "good",
  failed: "bad",
  killed: "quiet",
  cancelled: "quiet",
});

/** @param {Job | Attempt} work */
export const stateBadge = ({ state }) => badge(TONES[state], label(state));

/** @param {Job} job */
export const elapsed = (job) => duration((job.finished ?? now()) - job.submitted);

/** @param {Job} job */
export function progress({ stages, state }) {
  const tasks = sum(stages, (stage) => stage.tasks);
  const done = sum(stages, (stage) => stage.succeeded ?? 0);
  const running = state === "running" ? sum(stages, (stage) => stage.running ?? 0) : 0;
  return { tasks, done, bar: meter("Tasks done", tasks, [TONES[state], done], ["active", running]) };
}

/** @param {string} name */
export const jobsHeading = (name) =>
  h(
    "nav.breadcrumbs",
    { "aria-label": "Path" },
    h("ol", h("li", h("a", { href: link("/jobs") }, "Jobs")), h("li", h("h1", h("bdi", name)))),
  );
