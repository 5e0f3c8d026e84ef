// The browser's dialog for choosing files on this machine.

import { h } from "../app/dom.js";

/**
 * Gives no files if the user cancels.
 * @param {{ multiple?: boolean, webkitdirectory?: boolean }} attributes
 * @returns {Promise<File[]>}
 */
export function chooseFiles(attributes) {
  return new Promise((resolve) => {
    function close() {
      resolve([...(input.files ?? [])]);
      input.remove();
    }
    const input = h("input", { type: "file", hidden: true, ...attributes, on: { change: close, cancel: close } });
    document.body.append(input);
    input.click();
  });
}
