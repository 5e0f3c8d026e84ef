// Spec text: splitting it into jobs, finding the line of an error, and writing a first one.

/**
 * Splits a text into its YAML documents. Each is padded with blank lines, so that its line numbers match the editor's.
 * @param {string} text
 */
export function documents(text) {
  let linesBefore = 0;
  const padded = text.split(/^(?=---(?:\s|$))/m).map((part) => {
    const document = "\n".repeat(linesBefore) + part;
    linesBefore += part.split("\n").length - 1;
    return document;
  });
  const jobs = padded.filter((document) => /^(?!\s*(#|---\s*(#|$)|$))/m.test(document));
  return jobs.length > 0 ? jobs : [text];
}

/**
 * Locates an error. Its message names a line, or a place such as `map, step 2` or `cache.products`, and often a word.
 * @param {string} message
 * @param {string} document
 * @returns {{ line: number, word?: string } | undefined} Lines are counted from 1.
 */
export function locate(message, document) {
  const lines = document.split("\n");
  const word = /`([^`]+)`/.exec(message)?.[1];
  const [, key, name, step] = /^(\w+)(?:\.([^:,]+))?(?:, step (\d+))?: /.exec(message) ?? [];
  const whole = { start: 0, end: lines.length };
  const top = key ? section(lines, whole, (line) => hasKey(line, key)) : undefined;
  if (!top) {
    const stated = /\bline (\d+)/.exec(message)?.[1];
    if (stated) return { line: Math.min(Number(stated), lines.length), word };
    const line = word ? lines.findIndex((text) => hasKey(text, word)) : -1;
    return line >= 0 ? { line: line + 1, word } : undefined;
  }
  const below = { start: top.start + 1, end: top.end };
  let inner;
  if (name) inner = section(lines, below, (line) => hasKey(line, name));
  else if (step) inner = section(lines, below, (line) => /^\s*- /.test(line), Number(step) - 1);
  const { start, end } = inner ?? top;
  const wordLine = lines.slice(start, end).findIndex((line) => word && wordIn(line, word) >= 0);
  return { line: start + Math.max(0, wordLine) + 1, word };
}

/** @type {(line: string, key: string) => boolean} */
const hasKey = (line, key) => line.replace(/["']/g, "").trimStart().startsWith(`${key}:`);

/**
 * The index of a whole-word match in a line, or -1.
 * @type {(line: string, word: string) => number}
 */
export function wordIn(line, word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return line.search(new RegExp(`(?<!\\w)${escaped}(?!\\w)`));
}

/**
 * The line range of a YAML node. It starts at the least indented line in `range` that passes `test`, after skipping
 * `skipped` such lines, and covers all that is nested under it.
 * @param {string[]} lines
 * @param {{ start: number, end: number }} range
 * @param {(line: string) => boolean} test
 */
function section(lines, range, test, skipped = 0) {
  const indent = (/** @type {number} */ at) => lines[at].search(/\S/);
  const numbers = lines
    .map((_, at) => at)
    .slice(range.start, range.end)
    .filter((at) => !/^\s*(#|$)/.test(lines[at]));
  const passing = numbers.filter((at) => test(lines[at]));
  const depth = passing.reduce((least, at) => Math.min(least, indent(at)), Infinity);
  const start = passing.filter((at) => indent(at) === depth).at(skipped);
  if (start === undefined) return undefined;
  // YAML allows a list's items at the same indentation as its key.
  const isOwnItem = (/** @type {number} */ at) => /^\s*- /.test(lines[at]) && !/^\s*- /.test(lines[start]);
  return { start, end: numbers.find((at) => at > start && indent(at) <= depth && !isOwnItem(at)) ?? range.end };
}

/**
 * A spec that copies the first rows of a file into the user's home, where every user may write.
 * @param {string} path
 * @param {object} source The keys that say how to read it.
 */
export function starterSpec(path, source) {
  const keys = Object.entries({ path: path.replace(/[\\*?[\]{}]/g, "\\$&"), ...source });
  const lines = [
    "name: first-rows",
    "input:",
    ...keys.filter(([, value]) => value !== undefined).map(([key, value]) => `  ${key}: ${scalar(value)}`),
    "sql: SELECT * FROM input LIMIT 100",
    "output:",
    "  path: results/first-rows",
    "  format: csv",
    "  header: true",
  ];
  return `${lines.join("\n")}\n`;
}

/** @param {unknown} value */
function scalar(value) {
  const isPlain =
    typeof value === "string" &&
    /^[A-Za-z_/][ -~]*$/.test(value) &&
    !/: | #|[: ]$|^(true|false|null|nan|inf\w*)$/i.test(value);
  return isPlain ? value : JSON.stringify(value);
}
