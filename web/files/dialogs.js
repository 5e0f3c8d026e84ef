// The dialogs that change the namespace: new folder, rename and delete.

import * as api from "../app/api.js";
import { h } from "../app/dom.js";
import { count, nameOf, parentOf, childOf } from "../app/format.js";
import { confirmDialog, field } from "../widgets/dialog.js";
import { toast } from "../widgets/toast.js";

/** @import { Status } from "../app/types.js" */

/** @param {string} value */
function nameInput(value) {
  const input = h("input", { value, required: true, autofocus: true, autocomplete: "off", spellcheck: "false" });
  // The browser would resolve `.` and `..` in the request's URL, and so act on another path.
  const check = () => input.setCustomValidity(/(^|\/)\.\.?(\/|$)/.test(input.value) ? "A name cannot be . or .." : "");
  input.addEventListener("input", check);
  return input;
}

/** @type {(directory: string, done: () => void) => void} */
export function newFolderDialog(directory, done) {
  const name = nameInput("");
  confirmDialog({ title: "New folder", verb: "Create" }, field("Name", name), async () => {
    await api.mkdir(childOf(directory, name.value));
    done();
  });
}

/** @type {(entry: Status, done: (path: string) => void) => void} */
export function renameDialog({ path }, done) {
  const name = nameInput(nameOf(path));
  const body = field("New name", name, "To move it, give a whole path that starts with /.");
  confirmDialog({ title: "Rename", verb: "Rename" }, body, async () => {
    const destination = name.value.startsWith("/") ? name.value : childOf(parentOf(path), name.value);
    if (destination !== path) await api.rename(path, destination);
    done(destination);
  });
  const extension = name.value.lastIndexOf(".");
  name.setSelectionRange(0, extension > 0 ? extension : name.value.length);
}

/** @type {(entries: Status[], done: () => void) => Promise<void>} */
export async function deleteDialog(entries, done) {
  const session = await api.session().catch(api.ApiError.caught);
  if (session instanceof Error) return toast("bad", session.message);
  const what = entries.length === 1 ? `“${nameOf(entries[0].path)}”` : count(entries.length, "item");
  // A path inside a trash, or an ancestor of the trash, cannot be moved to the trash.
  const touchesTrash = (/** @type {Status} */ { path }) =>
    /^\/user\/[^/]+\/\.Trash(\/|$)/.test(path) || session.trash?.startsWith(`${path}/`);
  const canTrash = session.trash !== null && !entries.some(touchesTrash);
  const skipTrash = h("input", { type: "checkbox", checked: !canTrash });
  const contents = entries.some((entry) => entry.children > 0) ? ", with everything inside," : "";
  const body = [
    h(
      "p",
      h("strong", what),
      `${contents} will be ${canTrash ? "moved to the trash" : "deleted for good. This cannot be undone"}.`,
    ),
    canTrash && h("label.check", skipTrash, "Skip the trash. This cannot be undone."),
  ];
  const left = [...entries];
  /** @type {[string, string][]} Pairs of a path in the trash and its original path. */
  const moved = [];
  confirmDialog({ title: "Delete", verb: "Delete", danger: true }, body, async () => {
    // After an error, a retry resumes at the entry that failed.
    while (left.length > 0) {
      const { path } = left[0];
      const { trashed } = await api.remove(path, skipTrash.checked);
      if (trashed) moved.push([trashed, path]);
      left.shift();
    }
    if (moved.length > 0)
      toast("good", `Moved ${what} to the trash.`, { text: "Undo", act: () => restore(moved, done) });
    else toast("good", `Deleted ${what}.`);
    done();
  });
}

/** @type {(moved: [string, string][], done: () => void) => Promise<void>} */
async function restore(moved, done) {
  for (const [trashed, path] of moved) {
    const outcome = await api.rename(trashed, path).catch(api.ApiError.caught);
    if (outcome instanceof Error) toast("bad", `${trashed} stays in the trash: ${outcome.message}`);
  }
  done();
}
