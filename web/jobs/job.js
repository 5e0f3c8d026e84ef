// One job, live: its progress, its stages, where each attempt ran, what failed, and its counters.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { bytes, count, dateAndTime, label, number, percent } from "../app/format.js";
import { poll } from "../app/poll.js";
import { currentRoute, fileLink, navigate, link, linkWith, setTitle } from "../app/router.js";
import { button, card, table, tile } from "../widgets/basics.js";
import { confirmDialog } from "../widgets/dialog.js";
import { icon } from "../widgets/icons.js";
import { errorState, loading, notice, withCode } from "../widgets/states.js";
import { toast } from "../widgets/toast.js";
import { attemptDialog, attemptKey, attemptName } from "./attempt.js";
import { jobsWaitingFor } from "./sequence.js";
import { toYaml } from "./spec-text.js";
import { stageGraph } from "./stage-graph.js";
import { elapsed, jobsHeading, progress, stateBadge } from "./status.js";
import { timeline } from "./timeline.js";

/** @import { Attempt, Job } from "../app/types.js" */

const MAX_FAILURES_LISTED = 20;
/** Each counter goes under the first title that matches its name. User counters have a dot in their name. */
const COUNTER_GROUPS = /** @type {const} */ ([
  ["From commands", /\./],
  ["Records", /_records$/],
  ["Tasks", /_tasks$|_attempts$/],
  ["Data", /./],
]);

/** @type {import("../app/router.js").View} */
export function jobView(root, signal) {
  const id = currentRoute().names[1];
  const followAttempt = attemptDialog(id, signal);
  setTitle(id);
  render(root, loading());
  async function load() {
    // Fetch the report first: polling stops once it says the job has ended, so the attempts must not be older.
    const job = await api.job(id);
    return { job, attempts: await api.attempts(id) };
  }
  const refresh = poll(signal, {
    load,
    interval: ({ job, attempts }) => (job.state === "running" ? 500 + attempts.length / 2 : Infinity),
    fail: (error) =>
      render(root, h("section.card", errorState(error, h("a.button", { href: link("/jobs") }, "Show all jobs")))),
    show({ job, attempts }) {
      setTitle(`${job.name}, ${job.state}`);
      const stages =
        job.stages.length > 0 && card("Stages", null, stageGraph(job.stages, { path: job.output, state: job.state }));
      render(
        root,
        head(job, refresh),
        notices(job),
        totals(job),
        stages,
        timeline(job, attempts),
        failures(attempts),
        counters(job),
      );
      followAttempt(attempts);
    },
  });
  return refresh;
}

/** @type {(job: Job, refresh: () => void) => HTMLElement} */
function head(job, refresh) {
  const warning = h("p", h("strong", job.name), " will stop, and write no output.");
  const kill = () =>
    confirmDialog({ title: "Kill the job", verb: "Kill", danger: true }, warning, () => api.kill(job.id).then(refresh));
  async function edit() {
    const spec = await api.specOf(job.id).catch(api.ApiError.caught);
    if (spec instanceof Error) toast("bad", spec.message);
    else navigate(link("/jobs/new", { spec: toYaml(spec) }));
  }
  return h(
    "div.page-head",
    h(
      "div",
      h("div.actions", jobsHeading(job.name), stateBadge(job)),
      h("p.subtitle", h("span.mono", job.id), ` by ${job.user}, ${dateAndTime(job.submitted)}`),
    ),
    h(
      "div.actions",
      button("edit", "Edit a copy", edit),
      job.state === "running" && button("stop", "Kill", kill, "danger"),
      job.state === "succeeded" &&
        h("a.button.primary", { href: fileLink(job.output) }, icon("files"), "Open the output"),
    ),
  );
}

/** @param {Job} job */
function notices({ id, state, error, counters: { bad_records: bad }, bad_record_samples: samples }) {
  const later = state === "running" ? jobsWaitingFor(id) : 0;
  return [
    error && notice("bad", h("p.verbatim", withCode(error))),
    bad > 0 &&
      notice(
        "warn",
        `Left out ${count(bad, "bad record")}, such as:`,
        samples.map((sample) => h("p", withCode(sample))),
      ),
    later > 0 && notice("busy", `Keep this tab open: ${count(later, "more job")} will follow this one.`),
  ];
}

/** @param {Job} job */
function totals(job) {
  const { tasks, done, bar } = progress(job);
  const { data_local_tasks: local, rack_local_tasks: rack, remote_tasks: remote, ...counted } = job.counters;
  const placed = local + rack + remote;
  return h(
    "div.tiles",
    tile("Progress", percent(done, tasks), bar, `${number(done)} of ${count(tasks, "task")}`),
    tile("Time", elapsed(job), job.finished ? `ended ${dateAndTime(job.finished)}` : "so far"),
    tile(
      "Ran beside their data",
      placed > 0 ? percent(local, placed) : "–",
      `${number(local)} of ${count(placed, "finished map task")}`,
    ),
    tile("Records written", number(counted.output_records), `from ${number(counted.input_records)} read`),
  );
}

/** @param {Attempt[]} attempts */
function failures(attempts) {
  const failed = attempts.filter(({ state }) => state === "failed").sort((a, b) => a.started - b.started);
  const row = (/** @type {Attempt} */ attempt) =>
    h(
      "tr",
      h("td", attemptName(attempt)),
      h("td.mono.wide", attempt.worker),
      h("td.cause.wide", { title: attempt.error ?? "" }, withCode(attempt.error?.split("\n")[0] ?? "")),
      h("td.row-actions", h("a.button.small", { href: linkWith({ attempt: attemptKey(attempt) }) }, "Show the log")),
    );
  const caption =
    failed.length > MAX_FAILURES_LISTED ? `The last ${MAX_FAILURES_LISTED} of ${number(failed.length)}` : "";
  const listed = table(
    [
      ["", "Attempt"],
      ["wide", "Worker"],
      ["wide", "Cause"],
      ["", h("span.unseen", "Log")],
    ],
    failed.slice(-MAX_FAILURES_LISTED).map(row),
  );
  return failed.length > 0 && card("Failed attempts", h("span.muted", caption), listed);
}

/** @param {Job} job */
function counters(job) {
  const grouped = Map.groupBy(
    Object.entries(job.counters),
    ([name]) => COUNTER_GROUPS.find(([, test]) => test.test(name))?.[0],
  );
  const entry = (/** @type {[string, number]} */ [name, value]) => {
    const isUserCounter = name.includes(".");
    return h(
      "div",
      { title: `${name}: ${value}`, class: value === 0 && "muted" },
      h("dt", isUserCounter ? name : label(name)),
      h("dd", !isUserCounter && name.includes("bytes") ? bytes(value) : number(value)),
    );
  };
  return card(
    "Counters",
    null,
    h(
      "div.counters.card-body",
      [...grouped].map(([title, entries]) => h("div", h("h3", title), h("dl", entries.map(entry)))),
    ),
  );
}
