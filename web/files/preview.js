// A preview of a file's start. Plain text is read from storage; tables are parsed by the scheduler, as in a job.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { bytes, count, number } from "../app/format.js";
import { poll } from "../app/poll.js";
import { currentRoute, navigate, linkWith } from "../app/router.js";
import { emptyState, errorState, loading, notice, withCode } from "../widgets/states.js";

/** @import { Child } from "../app/dom.js" */
/** @import { Preview } from "../app/types.js" */

const TEXT_BYTES = 64 << 10;
const TEXT_LINES = 1000;
const COMPRESSED = /\.(gz|bz2|zst|deflate|snappy|lz4)$/i;
/** @type {Record<string, string>} */
const BY_EXTENSION = { csv: "csv", tsv: "csv", jsonl: "jsonl", ndjson: "jsonl", parquet: "parquet", seq: "sequence" };
const FORMATS = { text: "Text", csv: "CSV", jsonl: "JSON Lines", parquet: "Parquet", sequence: "SequenceFile" };
/**
 * The CSV options, each with its title and its choices. An option that is not chosen is detected.
 * @type {Record<string, [string, Record<string, string>]>}
 */
const CSV_KEYS = {
  delimiter: ["Delimiter", { ",": "Comma", "\t": "Tab", ";": "Semicolon", "|": "Bar" }],
  header: ["Header", { yes: "With header", no: "No header" }],
  quote: ["Quotes", { '"': "Double quotes", "'": "Single quotes", none: "No quotes" }],
  escape: ["Escape", { '"': 'Doubled: ""', "\\": 'Backslash: \\"' }],
  decimal: ["Decimal mark", { ".": "1,234.5", ",": "1.234,5" }],
  date_format: [
    "Dates",
    labelledByValue(["d/M/yyyy", "M/d/yyyy", "d.M.yyyy", "d-M-yyyy", "d/M/yy", "M/d/yy", "d.M.yy"]),
  ],
  null_value: ["NULL", labelledByValue(["NA", "N/A", "n/a", "NULL", "null", "\\N", "-"])],
};
const ENCODINGS = labelledByValue([
  "utf-8",
  "utf-16le",
  "utf-16be",
  "windows-1252",
  "windows-1251",
  "gbk",
  "big5",
  "shift_jis",
  "euc-kr",
]);

/** @param {string[]} choices */
function labelledByValue(choices) {
  return Object.fromEntries(choices.map((choice) => [choice, choice]));
}

/**
 * The source options for a file, from the URL's query or else from the file's extension.
 * @param {string} path
 */
export function formatOf(path) {
  const { query } = currentRoute();
  const extension = /\.(\w+)$/.exec(path.replace(COMPRESSED, ""))?.[1].toLowerCase() ?? "";
  /** @type {(name: string, choices: object) => string | undefined} */
  const chosen = (name, choices) => Object.keys(choices).find((choice) => choice === query.get(name));
  const format =
    chosen("format", FORMATS) ?? (Object.hasOwn(BY_EXTENSION, extension) ? BY_EXTENSION[extension] : "text");
  const isCsv = format === "csv";
  const csvKey = (/** @type {string} */ name) => (isCsv ? chosen(name, CSV_KEYS[name][1]) : undefined);
  return {
    format,
    delimiter: csvKey("delimiter") ?? (isCsv && extension === "tsv" ? "\t" : undefined),
    header: csvKey("header") === undefined ? undefined : csvKey("header") === "yes",
    quote: csvKey("quote"),
    escape: csvKey("escape"),
    decimal: csvKey("decimal"),
    date_format: csvKey("date_format"),
    null_value: csvKey("null_value"),
    encoding: isCsv || format === "text" || format === "jsonl" ? chosen("encoding", ENCODINGS) : undefined,
  };
}

/** @type {import("./file.js").Panel} */
export function preview(root, path, signal) {
  const controls = h("div.choices");
  const captionElement = h("span.muted");
  const contents = h("div", loading());
  root.append(h("header.card-head", controls, captionElement), contents);
  let version = "";
  let stop = new AbortController();

  return (status) => {
    const source = formatOf(path);
    const wanted = JSON.stringify([source, status.length, status.modified]);
    if (wanted === version) return;
    stop.abort();
    version = wanted;
    stop = new AbortController();
    render(controls, formatControls(source));
    const show = (/** @type {[string, Child]} */ [caption, body]) => {
      render(captionElement, caption);
      render(contents, body);
    };
    /** @type {(unwanted: AbortSignal) => Promise<[string, Child]>} */
    async function load(unwanted) {
      if (status.length === 0 && !status.open)
        return ["", emptyState("file", "This file is empty", "It has no bytes to show.")];
      if (source.format === "text" && !COMPRESSED.test(path))
        return text(await api.read(path, 0, TEXT_BYTES, unwanted), status.length, source.encoding);
      const answer = await api.preview(path, source, unwanted).catch(api.ApiError.caught);
      if (!(answer instanceof Error)) return rows(answer);
      // A parse error is permanent, so show it instead of throwing, which would poll again.
      if (answer.kind === "invalid_job") return ["", unreadable(withCode(answer.message))];
      throw answer;
    }
    const fail = (/** @type {api.ApiError} */ error) => show(["", errorState(error)]);
    poll(AbortSignal.any([signal, stop.signal]), { load, show, fail, interval: () => Infinity });
  };
}

/** @param {Child} why */
const unreadable = (why) =>
  emptyState("file", "This file cannot be read that way", [
    why,
    h("br"),
    "Choose another format or encoding above, or download it.",
  ]);

/** @param {ReturnType<typeof formatOf>} source */
function formatControls({ format, delimiter, encoding = "utf-8" }) {
  /** @type {(name: string, title: string, current: string, options: Record<string, string>) => HTMLElement} */
  const choice = (name, title, current, options) => {
    const change = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
      navigate(linkWith({ [name]: target.value }), { replace: true });
    const listed = Object.entries(options).map(([value, shown]) =>
      h("option", { value, selected: value === current }, shown),
    );
    return h("select", { key: name, "aria-label": title, title, on: { change } }, listed);
  };
  const csvChoices = Object.entries(CSV_KEYS).map(([name, [title, options]]) => {
    const current = (name === "delimiter" ? delimiter : currentRoute().query.get(name)) ?? "";
    return choice(name, title, current, { "": `${title}: auto`, ...options });
  });
  return [
    choice("format", "Format", format, FORMATS),
    format === "csv" && csvChoices,
    format !== "parquet" && format !== "sequence" && choice("encoding", "Encoding", encoding, ENCODINGS),
  ];
}

/** @type {(start: ArrayBuffer, length: number, encoding?: string) => [string, Child]} */
function text(start, length, encoding = "utf-8") {
  const isTruncated = start.byteLength < length;
  let decoded;
  try {
    // Decode as a stream, so that a character split by the truncation is dropped.
    decoded = new TextDecoder(encoding, { fatal: true }).decode(start, { stream: isTruncated });
  } catch {
    return ["", unreadable(`It is not ${encoding} text.`)];
  }
  if (decoded.includes("\0")) return ["", unreadable(`It holds zero bytes, which ${encoding} text does not.`)];
  const lines = decoded.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/);
  const shown = lines.slice(0, TEXT_LINES);
  let caption = count(lines.length, "line");
  if (lines.length > TEXT_LINES) caption = `First ${number(TEXT_LINES)} lines`;
  else if (isTruncated) caption = `First ${bytes(TEXT_BYTES)}`;
  return [
    caption,
    h(
      "pre.text.scroll",
      { tabindex: 0 },
      shown.map((line) => h("span", `${line}\n`)),
    ),
  ];
}

/** @type {(table: Preview) => [string, Child]} */
function rows({ columns, hidden_columns: hidden, rows: values, more, bad_records: bad }) {
  const kinds = columns.map(({ type }) => /^(u?int|bigint|float|double|decimal)/.test(type) && "number");
  const headings = columns.map(({ name, type }, index) =>
    h("th", { class: kinds[index] }, h("bdi", name), h("small", type)),
  );
  const cell = (/** @type {string | null} */ value, /** @type {number} */ index) =>
    h("td", { class: kinds[index] }, value ?? h("span.null", "NULL"));
  const body = values.map((row, index) => h("tr", h("th", { scope: "row" }, index + 1), row.map(cell)));
  const prefix = more ? "First " : "";
  const suffix = hidden ? `, without the last ${count(hidden, "column")}` : "";
  const caption = `${prefix}${count(values.length, "row")}${suffix}`;
  return [
    caption,
    [
      bad.length > 0 &&
        h(
          "div.card-body",
          notice(
            "warn",
            "Some records cannot be read:",
            bad.map((reason) => h("p", withCode(reason))),
          ),
        ),
      h("div.rows.scroll", { tabindex: 0 }, h("table.table", h("thead", h("tr", h("td"), headings)), h("tbody", body))),
    ],
  ];
}
