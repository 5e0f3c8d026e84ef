// The spec editor: a transparent text area over a copy of its text with highlighting, line numbers and error marks.

import { h, render } from "../app/dom.js";
import { wordIn } from "./spec-text.js";

const KEYWORDS =
  "SELECT|DISTINCT|FROM|WHERE|GROUP|ORDER|BY|HAVING|LIMIT|AS|ON|JOIN|LEFT|RIGHT|FULL|INNER|AND|OR|NOT|IN|IS|NULL|CASE|WHEN|THEN|ELSE|END|CAST|DESC|ASC|UNION|ALL|WITH|OVER";
/** Each group is the class of what it matches. */
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>(?<!\S)#.*|^---)`,
    String.raw`(?<string>'[^']*'|"[^"]*")`,
    String.raw`(?<key>(?<=^[\s-]*|[{,] ?)[a-z_]+(?=:(\s|$)))`,
    String.raw`(?<keyword>\b(${KEYWORDS})\b)`,
  ].join("|"),
  "g",
);

/** @typedef {{ line: number, word?: string }} ErrorLocation */

/** @param {(text: string) => void} onEdit */
export function codeArea(onEdit) {
  const copy = h("div.code-copy", { "aria-hidden": "true" });
  const settings = { "aria-label": "Job spec", spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  const area = h("textarea", { ...settings, on: { input, keydown: keepIndent } });

  /** @param {ErrorLocation} [place] */
  function paint(place) {
    const line = (/** @type {string} */ text, /** @type {number} */ index) =>
      index + 1 === place?.line
        ? h("div.line.blamed", withErrorMark(text, place.word))
        : h("div.line", highlight(text));
    render(copy, area.value.split("\n").map(line));
    area.ariaInvalid = place ? "true" : null;
  }

  function input() {
    paint();
    onEdit(area.value);
  }

  return {
    element: h("div.code", copy, area),
    text: () => area.value,
    /** @param {string} text */
    set(text) {
      area.value = text;
      paint();
    },
    /** @param {ErrorLocation} place */
    markError(place) {
      const lines = area.value.split("\n");
      const before = lines.slice(0, place.line - 1).join("\n").length + Math.sign(place.line - 1);
      const caret = before + Math.max(0, wordIn(lines[place.line - 1] ?? "", place.word ?? ""));
      paint(place);
      area.focus({ preventScroll: true });
      area.setSelectionRange(caret, caret);
      copy.children[place.line - 1]?.scrollIntoView({ block: "nearest" });
    },
    clearError: () => paint(),
  };
}

/** @param {string} line */
function highlight(line) {
  let end = 0;
  const parts = [...line.matchAll(TOKEN)].map(({ 0: token, index, groups = {} }) => {
    const plain = line.slice(end, index);
    end = index + token.length;
    return [plain, h("span", { class: Object.keys(groups).find((name) => groups[name]) }, token)];
  });
  return [parts, line.slice(end)];
}

/** @type {(line: string, word?: string) => import("../app/dom.js").Child} */
function withErrorMark(line, word) {
  const at = word ? wordIn(line, word) : -1;
  if (!word || at < 0) return highlight(line);
  return [highlight(line.slice(0, at)), h("mark", word), highlight(line.slice(at + word.length))];
}

/** @param {KeyboardEvent & { target: HTMLTextAreaElement }} event */
function keepIndent(event) {
  if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
  const before = event.target.value.slice(0, event.target.selectionStart);
  const indent = /^ */.exec(before.slice(before.lastIndexOf("\n") + 1));
  // This is the only way to insert text that Undo knows about.
  if (indent?.[0] && document.execCommand("insertText", false, `\n${indent[0]}`)) event.preventDefault();
}
