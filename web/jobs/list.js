// The jobs that the scheduler remembers, newest first.

import * as api from "../app/api.js";
import { arrowKeys, h, render } from "../app/dom.js";
import { count, label, number } from "../app/format.js";
import { poll } from "../app/poll.js";
import { currentRoute, link, linkWith, numberInQuery, setTitle } from "../app/router.js";
import { filterBox, timeAgo, table, tabs } from "../widgets/basics.js";
import { icon } from "../widgets/icons.js";
import { emptyState, errorState, loading } from "../widgets/states.js";
import { elapsed, progress, stateBadge } from "./status.js";

/** @import { Job } from "../app/types.js" */

const STATES = ["running", "succeeded", "failed", "killed"];
/** How many of the newest jobs are fetched, at first and after each call for more. */
const LIMITS = [100, 1000, 10_000];

const limit = () => LIMITS.find((choice) => choice === numberInQuery("limit")) ?? LIMITS[0];

/** @type {import("../app/router.js").View} */
export function jobListView(root, signal) {
  const states = h("div");
  const list = h("div", loading());
  const newJob = h("a.button.primary", { href: link("/jobs/new") }, icon("plus"), "New job");
  const filter = filterBox("Filter by name, user or id", signal);
  setTitle("Jobs");
  root.append(
    h("div.page-head", h("h1", "Jobs"), newJob),
    h("section.card", h("header.card-head", filter, states), list),
  );
  return poll(signal, {
    load: (unwanted) => api.jobs(limit(), unwanted),
    interval: (jobs) => 1000 + 2 * jobs.length,
    fail: (error) => render(list, errorState(error)),
    show(jobs) {
      const { query } = currentRoute();
      const state = query.get("state") ?? "";
      const sought = (query.get("q") ?? "").toLowerCase();
      const matches = (/** @type {Job} */ job) =>
        (!state || job.state === state) && `${job.name} ${job.user} ${job.id}`.toLowerCase().includes(sought);
      render(
        states,
        tabs(
          "state",
          state,
          ["", ...STATES].map((name) => [name, label(name || "all")]),
        ),
      );
      render(list, jobs.length > 0 ? jobTable(jobs.filter(matches)) : noJobs(), jobs.length === limit() && older());
    },
  });
}

const noJobs = () =>
  emptyState(
    "jobs",
    "No job has run yet",
    "The examples bring their own data, so one click runs your first.",
    h("a.button", { href: link("/jobs/new") }, "Open the word count"),
  );

function older() {
  const more = LIMITS.find((choice) => choice > limit());
  return h(
    "div.pager",
    h("span", `Among the newest ${count(limit(), "job")}`),
    more && h("a.button.small", { href: linkWith({ limit: more }) }, "Look further back"),
  );
}

/** @param {Job[]} jobs */
function jobTable(jobs) {
  if (jobs.length === 0) return emptyState("search", "No job matches", "Clear the filter, or choose another state.");
  const listed = table(
    [
      ["", "Job"],
      ["", "State"],
      ["wide", "Tasks"],
      ["wide", "User"],
      ["wide", "Started"],
      ["number", "Time"],
      ["wide", "Output"],
    ],
    jobs.map(row),
  );
  return h("div.job-list", { on: { keydown: arrowKeys("a.job-name") } }, listed);
}

/** @param {Job} job */
function row(job) {
  const { tasks, done, bar } = progress(job);
  return h(
    "tr",
    { key: job.id },
    h("td", h("a.job-name", { href: link(`/jobs/${job.id}`) }, h("bdi", job.name), h("small.mono.wide", job.id))),
    h("td", stateBadge(job)),
    h("td.wide", h("div.slots", bar, h("span.muted", `${number(done)} of ${number(tasks)}`))),
    h("td.wide.muted", job.user),
    h("td.wide.muted", timeAgo(job.submitted)),
    h("td.number", elapsed(job)),
    h("td.wide.muted.output", { title: job.output }, job.output),
  );
}
