// The later jobs of a spec that holds several. The scheduler takes one at a time, so the page submits each in turn.

import * as api from "../app/api.js";
import { count } from "../app/format.js";
import { currentRoute, navigate, link } from "../app/router.js";
import { toast } from "../widgets/toast.js";
import { pause, submit } from "./submission.js";

/** @type {Map<string, number>} How many jobs wait for each running one. */
const waiting = new Map();

addEventListener("beforeunload", (event) => waiting.size > 0 && event.preventDefault());

/** @param {string} id */
export const jobsWaitingFor = (id) => waiting.get(id) ?? 0;

/**
 * @param {import("../app/types.js").Job} job
 * @param {string[]} later
 */
export async function runAfter({ id, name }, later) {
  if (later.length === 0) return;
  waiting.set(id, later.length);
  const next = await submitAfter(id, later[0]).catch(api.ApiError.caught);
  waiting.delete(id);
  if (!next || next instanceof Error) return void toast("bad", whyStopped(name, later.length, next));
  if (currentRoute().names.join("/") === `jobs/${id}`) navigate(link(`/jobs/${next.id}`));
  await runAfter(next, later.slice(1));
}

/** @type {(name: string, left: number, error?: api.ApiError) => string[]} */
function whyStopped(name, left, error) {
  if (error?.kind !== "unanswered")
    return [`${count(left, "job")} after “${name}” did not start: ${error?.message ?? "it did not succeed."}`];
  const rest = left > 1 ? [`${count(left - 1, "job")} after that one did not start.`] : [];
  return [`The job after “${name}” was submitted, but no answer came.`, error.message, ...rest];
}

/**
 * @param {string} id
 * @param {string} spec
 */
async function submitAfter(id, spec) {
  for (;;) {
    const job = await api.awaitJob(id).catch(api.ApiError.caught);
    // The job outlives a failover, and so must the wait for it.
    if (job instanceof Error && !job.isOutage) throw job;
    if (!(job instanceof Error) && job.state !== "running") {
      return job.state === "succeeded" ? submit(spec) : undefined;
    }
    await pause();
  }
}
