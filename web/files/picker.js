// The two ways to choose what to upload: the browser's file picker, and dropping files or folders on the page.

import * as api from "../app/api.js";
import { h } from "../app/dom.js";
import { childOf, count } from "../app/format.js";
import { chooseFiles } from "../widgets/file-chooser.js";
import { icon } from "../widgets/icons.js";
import { toast } from "../widgets/toast.js";
import { enqueue } from "./uploads.js";

/** @param {string} directory */
export async function pickFiles(directory) {
  const batch = Symbol();
  for (const file of await chooseFiles({ multiple: true })) enqueue(batch, childOf(directory, file.name), file);
}

/** @param {string} directory */
export async function pickFolder(directory) {
  const files = await chooseFiles({ webkitdirectory: true });
  if (files.length === 0) return;
  const newFolder = await ifAbsent(childOf(directory, files[0].webkitRelativePath.split("/")[0]));
  const batch = Symbol();
  for (const file of files) enqueue(batch, childOf(directory, file.webkitRelativePath), file, newFolder);
}

/**
 * The path, if the cluster is known to have nothing there. The uploads themselves will report any error.
 * @param {string} path
 */
const ifAbsent = async (path) => ((await api.status(path).catch(api.ApiError.caught)) ? undefined : path);

/**
 * Returns the overlay that shows while files are dragged over the window.
 * @param {string} directory
 * @param {AbortSignal} signal
 */
export function acceptDrops(directory, signal) {
  const overlay = h(
    "div.drop",
    { hidden: true },
    h("div", icon("upload"), h("p", "Drop to upload to ", h("strong", directory))),
  );
  /** @param {DragEvent} event */
  function enter(event) {
    if (event.dataTransfer?.types.includes("Files")) overlay.hidden = false;
  }
  /** @param {DragEvent} event */
  function drop(event) {
    overlay.hidden = true;
    const batch = Symbol();
    // `dataTransfer.items` is valid only during the event, so this loop must not await.
    for (const item of event.dataTransfer?.items ?? []) {
      const entry = item.webkitGetAsEntry();
      const file = item.getAsFile();
      if (entry?.isDirectory) enqueueFolder(batch, entry, directory);
      else if (file) enqueue(batch, childOf(directory, file.name), file);
    }
  }
  addEventListener("dragenter", enter, { signal });
  addEventListener("drop", drop, { signal });
  overlay.addEventListener("dragleave", () => (overlay.hidden = true));
  return overlay;
}

/** @type {(batch: symbol, folder: FileSystemEntry, directory: string) => Promise<void>} */
async function enqueueFolder(batch, folder, directory) {
  /** @type {string[]} */
  const unreadable = [];
  const newFolder = await ifAbsent(childOf(directory, folder.name));
  /** @param {FileSystemEntry} entry */
  async function walk(entry) {
    const path = childOf(directory, entry.fullPath.slice(1));
    const contents = await contentsOf(entry).catch(() => void unreadable.push(entry.fullPath.slice(1)));
    if (contents instanceof File) enqueue(batch, path, contents, newFolder);
    // Any other folder is made with its first file.
    else if (contents?.length === 0) enqueue(batch, path, undefined, newFolder);
    else for (const child of contents ?? []) await walk(child);
  }
  await walk(folder);
  if (unreadable.length === 0) return;
  toast("bad", `The browser could not read ${count(unreadable.length, "item")}, such as “${unreadable[0]}”.`);
}

/** @type {(entry: FileSystemEntry) => Promise<File | FileSystemEntry[]>} */
async function contentsOf(entry) {
  if (entry.isFile) return new Promise((...settle) => /** @type {FileSystemFileEntry} */ (entry).file(...settle));
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {() => Promise<FileSystemEntry[]>} */
  const nextBatch = () => new Promise((...settle) => reader.readEntries(...settle));
  const children = [];
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) children.push(...batch);
  return children;
}
