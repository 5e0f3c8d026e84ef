// The queue of uploads, and the tray that shows it. Both carry on while the user looks at other views.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { bytes, count, nameOf, number, percent, sum } from "../app/format.js";
import { fileLink } from "../app/router.js";
import { iconButton, meter } from "../widgets/basics.js";
import { confirmDialog, field } from "../widgets/dialog.js";
import { icon } from "../widgets/icons.js";
import { withCode } from "../widgets/states.js";

/**
 * @typedef {object} Upload
 * @property {number} key
 * @property {string} path
 * @property {File} file
 * @property {{ overwrite: boolean, replication: number, block_size: number }} options
 * @property {typeof STATES[number]} state
 * @property {number} sent
 * @property {string} error
 * @property {AbortController} stop
 */

/** In the order in which the tray lists them. */
const STATES = /** @type {const} */ (["sending", "failed", "exists", "waiting", "done"]);
/** A browser opens six connections to a server, and the views need some. */
const MAX_CONCURRENT = 3;
const MAX_LISTED = 50;
/** The browser reports an error only after sending the whole body, so for a larger file we check the name first. */
const MAX_UNCHECKED_BYTES = 16 << 20;
const BLOCK_SIZES = [64 << 10, 1 << 20, 16 << 20, 64 << 20, 128 << 20, 256 << 20, 1 << 30];

/** Not stored, so that a choice of one replica cannot outlive the visit unnoticed. */
const settings = { replication: 3, block_size: 128 << 20 };
const events = new EventTarget();
/** @type {Upload[]} */
let uploads = [];
let lastKey = 0;
let updateTimer = 0;

export const uploadTray = h("section.tray", { hidden: true, "aria-label": "Uploads" });

/** @param {Upload} upload */
const isPending = ({ state }) => state === "sending" || state === "waiting";

addEventListener("beforeunload", (event) => uploads.some(isPending) && event.preventDefault());

/** @type {(listener: () => void, signal: AbortSignal) => void} */
export const onUploaded = (listener, signal) => events.addEventListener("uploaded", listener, { signal });

/** @type {(path: string, file: File) => void} */
export function enqueue(path, file) {
  const options = { ...settings, overwrite: false };
  uploads.push({
    key: ++lastKey,
    path,
    file,
    options,
    state: "waiting",
    sent: 0,
    error: "",
    stop: new AbortController(),
  });
  scheduleUpdate();
}

export function uploadSettingsDialog() {
  const replication = h("input", {
    type: "number",
    min: 1,
    max: 512,
    required: true,
    autofocus: true,
    value: settings.replication,
  });
  const sizes = h(
    "select",
    BLOCK_SIZES.map((size) => h("option", { value: size, selected: size === settings.block_size }, bytes(size))),
  );
  const body = [
    field("Replicas", replication, "How many DataNodes keep a copy of each block."),
    field("Block size", sizes, "A job reads each block in a task of its own."),
    h("p.muted", "These hold until the page is loaded again."),
  ];
  confirmDialog({ title: "Upload settings", verb: "Save" }, body, () =>
    Object.assign(settings, { replication: replication.valueAsNumber, block_size: Number(sizes.value) }),
  );
}

/** Throttled, because a folder may add thousands of files at once. */
function scheduleUpdate() {
  const THROTTLE_MILLIS = 50;
  updateTimer ||= setTimeout(() => {
    updateTimer = 0;
    startMore();
    showTray();
  }, THROTTLE_MILLIS);
}

function startMore() {
  const freeSlots = MAX_CONCURRENT - uploads.filter(({ state }) => state === "sending").length;
  uploads
    .filter(({ state }) => state === "waiting")
    .slice(0, freeSlots)
    .forEach(send);
}

/** @param {Upload} upload */
async function send(upload) {
  const { path, file, options, stop } = upload;
  Object.assign(upload, { state: "sending", sent: 0 });
  const mustCheck = file.size > MAX_UNCHECKED_BYTES && !options.overwrite;
  const isTaken = mustCheck && !((await api.page(path, { limit: 0 }).catch(api.ApiError.caught)) instanceof Error);
  const progress = (/** @type {number} */ sent) => {
    upload.sent = sent;
    scheduleUpdate();
  };
  if (stop.signal.aborted) return;
  const error = isTaken
    ? undefined
    : await api.upload(path, file, options, progress, stop.signal).catch(api.ApiError.caught);
  if (isTaken || (error?.kind === "already_exists" && !options.overwrite)) upload.state = "exists";
  else Object.assign(upload, { state: error ? "failed" : "done", error: error?.message });
  startMore();
  scheduleUpdate();
  if (!uploads.some(isPending)) events.dispatchEvent(new Event("uploaded"));
}

/** @param {Upload[]} batch */
function retry(batch) {
  for (const upload of batch) {
    upload.options.overwrite ||= upload.state === "exists";
    Object.assign(upload, { state: "waiting", sent: 0 });
  }
  scheduleUpdate();
}

/** @param {Upload[]} batch */
function cancel(batch) {
  for (const upload of batch) upload.stop.abort();
  uploads = uploads.filter((upload) => !upload.stop.signal.aborted);
  scheduleUpdate();
}

function showTray() {
  const byState = Object.groupBy(uploads, (upload) => upload.state);
  const { done = [], exists = [] } = byState;
  const isBusy = uploads.some(isPending);
  const title =
    done.length === uploads.length
      ? count(done.length, "file")
      : `${number(done.length)} of ${count(uploads.length, "file")}`;
  const total = meter(
    "All uploads",
    sum(uploads, ({ file }) => file.size),
    ["busy", sum(uploads, ({ sent }) => sent)],
  );
  const listed = STATES.flatMap((state) => byState[state] ?? []).slice(0, MAX_LISTED);
  uploadTray.hidden = uploads.length === 0;
  render(
    uploadTray,
    h(
      "header",
      h("h2", { "aria-live": "polite" }, `Uploaded ${title}`),
      exists.length > 1 && smallButton("Replace all", () => retry(exists)),
      isBusy
        ? smallButton("Cancel all", () => cancel(uploads.filter(isPending)))
        : iconButton("close", "Close", () => cancel(uploads)),
    ),
    isBusy && uploads.length > 1 && total,
    h("ul", listed.map(trayRow)),
  );
}

/** @type {(text: string, click: () => void) => HTMLElement} */
const smallButton = (text, click) => h("button.button.small", { key: text, on: { click } }, text);

/** @param {Upload} upload */
function trayRow(upload) {
  const { key, path, file, state, sent } = upload;
  const name = nameOf(path);
  const size = bytes(file.size);
  const detail = {
    waiting: `${size}, waiting`,
    sending: sent > 0 && sent === file.size ? "Storing the replicas…" : `${percent(sent, file.size)} of ${size}`,
    done: size,
    exists: "This name is taken.",
    failed: withCode(upload.error ?? ""),
  }[state];
  return h(
    "li",
    { key, class: state },
    icon(isPending(upload) ? "file" : state === "done" ? "check" : "warning"),
    h(
      "div",
      h("a.quiet-link", { href: state === "done" && fileLink(path), title: path }, h("bdi", name)),
      state === "sending" && meter(name, file.size, ["busy", sent]),
      h("small", detail),
    ),
    state === "exists" && smallButton("Replace", () => retry([upload])),
    state === "failed" && smallButton("Try again", () => retry([upload])),
    state !== "done" && iconButton("close", `Cancel ${name}`, () => cancel([upload])),
  );
}
