// The queue of uploads, and the tray that shows it. Both carry on while the user looks at other views.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { bytes, count, nameOf, number, parentOf, percent, sum } from "../app/format.js";
import { fileLink } from "../app/router.js";
import { iconButton, meter } from "../widgets/basics.js";
import { confirmDialog, field } from "../widgets/dialog.js";
import { chooseFiles } from "../widgets/file-chooser.js";
import { icon } from "../widgets/icons.js";
import { withCode } from "../widgets/states.js";
import { toast } from "../widgets/toast.js";
import { deleteDialog } from "./deleting.js";

/**
 * @typedef {object} Upload
 * @property {number} key
 * @property {symbol} batch Shared by the uploads of one pick or drop.
 * @property {string} path
 * @property {import("../app/types.js").Status} [stored] The file that it has made.
 * @property {File} [file] Without one, the upload makes an empty folder.
 * @property {string} [newFolder] The folder that it was chosen with, unless the cluster had that already.
 * @property {{ overwrite: boolean, replication: number, block_size: number }} options
 * @property {typeof STATES[number]} state
 * @property {number} sent
 * @property {string} error
 * @property {AbortController} stop
 */

/** In the order in which the tray lists them. */
const STATES = /** @type {const} */ (["sending", "failed", "changed", "exists", "waiting", "done"]);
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

/** @type {(batch: symbol, path: string, file?: File, newFolder?: string) => void} */
export function enqueue(batch, path, file, newFolder) {
  const options = { ...settings, overwrite: false };
  uploads.push({
    key: ++lastKey,
    batch,
    path,
    file,
    newFolder,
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
  Object.assign(upload, { state: "sending", sent: 0 });
  const error = await store(upload).catch(api.ApiError.caught);
  if (upload.stop.signal.aborted) return;
  Object.assign(upload, { state: error ? await stateAfter(error, upload) : "done", error: error?.message });
  startMore();
  scheduleUpdate();
  if (!uploads.some(isPending)) events.dispatchEvent(new Event("uploaded"));
}

/** @param {Upload} upload */
async function store(upload) {
  const { path, file, options, stop } = upload;
  if (!file) return void (await api.mkdir(path));
  if (file.size > MAX_UNCHECKED_BYTES && !options.overwrite && (await api.status(path))) {
    throw new api.ApiError("already_exists", `${path}: already exists`);
  }
  const progress = (/** @type {number} */ sent) => {
    upload.sent = sent;
    scheduleUpdate();
  };
  if (!stop.signal.aborted) upload.stored = await api.upload(path, file, options, progress, stop.signal);
}

/** @type {(error: api.ApiError, upload: Upload) => Promise<Upload["state"]>} */
async function stateAfter(error, { file, options }) {
  if (file && error.kind === "already_exists" && !options.overwrite) return "exists";
  // The browser refuses to read a file that has changed since it was chosen, and reports that as a network error.
  return file && error.isOffline && !(await isReadable(file)) ? "changed" : "failed";
}

/** @param {File} file */
async function isReadable(file) {
  const [{ status }] = await Promise.allSettled([file.slice(0, 1).arrayBuffer()]);
  return status === "fulfilled";
}

/** @param {Upload} upload */
async function chooseAgain(upload) {
  const [file] = await chooseFiles({});
  if (file) retry([Object.assign(upload, { file })]);
}

/** @param {Upload[]} chosen */
function retry(chosen) {
  for (const upload of chosen) {
    upload.options.overwrite ||= upload.state === "exists";
    Object.assign(upload, { state: "waiting", sent: 0 });
  }
  scheduleUpdate();
}

/** @param {Upload[]} chosen */
function cancel(chosen) {
  for (const upload of chosen) upload.stop.abort();
  uploads = uploads.filter((upload) => !upload.stop.signal.aborted);
  scheduleUpdate();
}

/**
 * Leaves out a file that replaced another, since deleting it would not bring that one back.
 * @param {Upload[]} batch
 */
const addedFiles = (batch) => batch.flatMap(({ stored, options }) => (stored && !options.overwrite ? [stored] : []));

/** The newest pick or drop that was stored only in part. */
function undoableBatch() {
  const hasFailed = (/** @type {Upload} */ { state }) => state === "failed" || state === "changed";
  const batches = [...Map.groupBy(uploads, ({ batch }) => batch).values()];
  return batches.findLast((batch) => batch.some(hasFailed) && addedFiles(batch).length > 0);
}

/**
 * Offers to delete what these uploads have added.
 * @param {Upload[]} batch
 */
function undo(batch) {
  const announce = () => events.dispatchEvent(new Event("uploaded"));
  async function tidy() {
    cancel(batch);
    const error = await removeEmptyFolders(batch).catch(api.ApiError.caught);
    if (error) toast("bad", ["The upload's empty folders were not all removed.", error.message]);
    announce();
  }
  deleteDialog(addedFiles(batch), tidy, announce);
}

/**
 * Removes the folders that these uploads have made, except those that hold something.
 * @param {Upload[]} batch
 */
async function removeEmptyFolders(batch) {
  /** @type {Set<string>} */
  const made = new Set();
  for (const { path, file, newFolder } of batch) {
    if (!newFolder) continue;
    for (let folder = file ? parentOf(path) : path; folder.startsWith(newFolder); folder = parentOf(folder))
      made.add(folder);
  }
  // Each folder comes before its parent.
  for (const folder of [...made].sort((a, b) => b.length - a.length)) {
    // A folder with a bad name was never made.
    const present = await api.status(folder).catch(api.ApiError.refusal);
    if (!(present instanceof Error) && present?.kind === "directory" && present.children === 0)
      await api.removeIfEmpty(folder);
  }
}

/** @param {Upload} upload */
const sizeOf = ({ file }) => file?.size ?? 0;

function showTray() {
  // An empty folder is worth a row only if it could not be made.
  const shown = uploads.filter(({ file, state }) => file || state === "failed");
  const byState = Object.groupBy(shown, (upload) => upload.state);
  const { done = [], exists = [], failed = [], changed = [] } = byState;
  const isBusy = uploads.some(isPending);
  const files = shown.filter(({ file }) => file).length;
  const amount = done.length === files ? count(files, "file") : `${number(done.length)} of ${count(files, "file")}`;
  const failures = failed.length + changed.length;
  const undoable = !isBusy && undoableBatch();
  const listed = STATES.flatMap((state) => byState[state] ?? []).slice(0, MAX_LISTED);
  uploadTray.hidden = shown.length === 0;
  render(
    uploadTray,
    h(
      "header",
      h("h2", { "aria-live": "polite" }, `Uploaded ${amount}`, failures > 0 && `, ${number(failures)} failed`),
      isBusy
        ? smallButton("Cancel all", () => cancel(uploads.filter(isPending)))
        : iconButton("close", "Close", () => cancel(uploads)),
    ),
    h(
      "div.actions",
      exists.length > 1 && smallButton("Replace all", () => retry(exists)),
      failed.length > 1 && smallButton("Try all again", () => retry(failed)),
      undoable && smallButton("Undo", () => undo(undoable)),
    ),
    isBusy && shown.length > 1 && meter("All uploads", sum(shown, sizeOf), ["busy", sum(shown, ({ sent }) => sent)]),
    h("ul", listed.map(trayRow)),
  );
}

/** @type {(text: string, click: () => void) => HTMLElement} */
const smallButton = (text, click) => h("button.button.small", { key: text, on: { click } }, text);

/** @param {Upload} upload */
function trayRow(upload) {
  const { key, path, state, sent } = upload;
  const name = nameOf(path);
  const length = sizeOf(upload);
  const size = bytes(length);
  const detail = {
    waiting: `${size}, waiting`,
    sending: sent > 0 && sent === length ? "Storing the replicas…" : `${percent(sent, length)} of ${size}`,
    done: size,
    exists: "This name is taken.",
    changed: "It was changed, moved or deleted on this computer after it was chosen.",
    failed: withCode(upload.error ?? ""),
  }[state];
  return h(
    "li",
    { key, class: state },
    icon(isPending(upload) ? "file" : state === "done" ? "check" : "warning"),
    h(
      "div",
      h("a.quiet-link", { href: state === "done" && fileLink(path), title: path }, h("bdi", name)),
      state === "sending" && meter(name, length, ["busy", sent]),
      h("small", detail),
    ),
    state === "exists" && smallButton("Replace", () => retry([upload])),
    state === "failed" && smallButton("Try again", () => retry([upload])),
    state === "changed" && smallButton("Choose again", () => chooseAgain(upload)),
    state !== "done" && iconButton("close", `Cancel ${name}`, () => cancel([upload])),
  );
}
