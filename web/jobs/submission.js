// Submits a job with an idempotency key, so that it starts once however many replies are lost.

import * as api from "../app/api.js";

/** Between two calls, since a scheduler that is away or busy answers at once. */
const PAUSE_MILLIS = 500;
/** How long an outage may last before the user is told to see for themselves. */
const RETRY_MILLIS = 60_000;
/** How long the scheduler is sure to remember a key. */
const KEY_RETENTION_MILLIS = 600_000;

/** @type {{ spec: string, key: string, expires: number } | undefined} The last one given up. Run takes it up again. */
let unanswered;

export const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MILLIS));

/** `crypto.randomUUID` is missing where the page is served over plain HTTP by another machine. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Throws an error of the kind `unanswered` if the job may or may not have started.
 * @param {string} spec
 * @param {(error: api.ApiError) => void} [onRetry]
 */
export async function submit(spec, onRetry) {
  const earlier = unanswered?.spec === spec && Date.now() < unanswered.expires ? unanswered : undefined;
  const submission = earlier ?? { spec, key: newKey(), expires: Date.now() + KEY_RETENTION_MILLIS };
  if (earlier) unanswered = undefined;
  let deadline;
  for (;;) {
    const outcome = await api.submit(spec, submission.key).catch(api.ApiError.caught);
    if (!(outcome instanceof Error)) return outcome;
    if (!outcome.isOutage) throw outcome;
    deadline ??= Date.now() + RETRY_MILLIS;
    if (Date.now() > deadline) {
      unanswered = submission;
      throw new api.ApiError("unanswered", `The job may have started, so look for it under Jobs. ${outcome.message}`);
    }
    onRetry?.(outcome);
    await pause();
  }
}
