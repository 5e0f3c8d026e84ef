// The later jobs of a spec that holds several. The scheduler takes one at a time, so the page submits each in turn.

import * as api from "../app/api.js";
import { count } from "../app/format.js";
import { currentRoute, navigate, link } from "../app/router.js";
import { toast } from "../widgets/toast.js";

/** Between two calls, since a scheduler that is away or busy answers at once. */
const PAUSE_MILLIS = 500;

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
  if (!next || next instanceof Error) {
    return void toast(
      "bad",
      `${count(later.length, "job")} after “${name}” did not start: ${next?.message ?? "it did not succeed."}`,
    );
  }
  if (currentRoute().names.join("/") === `jobs/${id}`) navigate(link(`/jobs/${next.id}`));
  await runAfter(next, later.slice(1));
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
      return job.state === "succeeded" ? api.submit(spec) : undefined;
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLIS));
  }
}
