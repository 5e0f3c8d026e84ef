// The two ways to choose what to upload: the browser's file picker, and dropping files or folders on the page.

import * as api from "../app/api.js";
import { h } from "../app/dom.js";
import { childOf } from "../app/format.js";
import { icon } from "../widgets/icons.js";
import { toast } from "../widgets/toast.js";
import { enqueue } from "./uploads.js";

/** @param {string} directory */
export function filePicker(directory) {
  const change = () => {
    for (const file of picker.files ?? []) enqueue(childOf(directory, file.name), file);
    picker.value = "";
  };
  const picker = h("input", { type: "file", multiple: true, hidden: true, on: { change } });
  return picker;
}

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
    // `dataTransfer.items` is valid only during the event, so this loop must not await.
    for (const item of event.dataTransfer?.items ?? []) {
      const entry = item.webkitGetAsEntry();
      const file = item.getAsFile();
      const failed = (/** @type {Error} */ error) =>
        toast("bad", `${entry?.name} was not all uploaded: ${error.message}`);
      if (entry?.isDirectory) walk(entry, directory).catch(failed);
      else if (file) enqueue(childOf(directory, file.name), file);
    }
  }
  addEventListener("dragenter", enter, { signal });
  addEventListener("drop", drop, { signal });
  overlay.addEventListener("dragleave", () => (overlay.hidden = true));
  return overlay;
}

/** @type {(entry: FileSystemEntry, directory: string) => Promise<void>} */
async function walk(entry, directory) {
  const path = childOf(directory, entry.name);
  if (entry.isFile) {
    return enqueue(path, await new Promise((...settle) => /** @type {FileSystemFileEntry} */ (entry).file(...settle)));
  }
  await api.mkdir(path);
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {() => Promise<FileSystemEntry[]>} */
  const nextBatch = () => new Promise((...settle) => reader.readEntries(...settle));
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    for (const child of batch) await walk(child, path);
  }
}
