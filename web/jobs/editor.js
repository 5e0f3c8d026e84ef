// The job editor: the spec, the examples beside it, and its plan below. The URL always holds the spec.

import * as api from "../app/api.js";
import { h, render } from "../app/dom.js";
import { entryKey, entryStore } from "../app/history-entry.js";
import { poll } from "../app/poll.js";
import { currentRoute, navigate, link, linkWith, setTitle } from "../app/router.js";
import { button, card } from "../widgets/basics.js";
import { loading, notice, withCode } from "../widgets/states.js";
import { toast } from "../widgets/toast.js";
import { codeArea } from "./code-area.js";
import { plan } from "./plan.js";
import { runAfter } from "./sequence.js";
import { documents, locate } from "./spec-text.js";
import { jobsHeading } from "./status.js";
import { submit } from "./submission.js";

/** @import { Example } from "../app/types.js" */

const FIRST_EXAMPLE = "word-count";
/** Saves are debounced, because browsers limit how often a page may change its URL. */
const SAVE_MILLIS = 400;

/** @type {import("../app/history-entry.js").EntryStore<string>} What was typed, until the URL holds it. */
const unsaved = entryStore("unsaved-specs");

/** @type {import("../app/router.js").View} */
export function editorView(root, signal) {
  const sidebar = h("div", loading());
  const notesArea = h("div.remarks");
  const explanation = h("div.stack.explanation");
  /** @type {Example[]} */
  let examples = [];
  let entry = entryKey();
  let saveTimer = 0;
  let isBusy = false;

  function save() {
    clearTimeout(saveTimer);
    if (entryKey() !== entry) return;
    history.replaceState(history.state, "", linkWith({ spec: code.text() }));
    unsaved.set(entry);
  }

  const code = codeArea((text) => {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(save, SAVE_MILLIS);
    unsaved.set(entry, text);
    render(explanation);
    showNotes();
  });

  const examplesInUse = () => examples.filter(({ name }) => code.text().includes(`examples/${name}/`));

  function showNotes() {
    const jobs = documents(code.text()).length;
    const notes = examplesInUse().map(
      ({ directory }) => `Run and Explain store the sample data in \`${directory}\`, unless it is there.`,
    );
    if (jobs > 1)
      notes.push(`These ${jobs} jobs run one after the other while this tab stays open. Explain shows the first.`);
    render(notesArea, notes.length > 0 && h("p.muted", withCode(notes.join(" "))));
  }

  /** @type {(error: Error, document?: string) => void} */
  function showError({ message }, document) {
    const place = document === undefined ? undefined : locate(message, document);
    const jump = place && h("button.line-link", { on: { click: () => code.markError(place) } }, `Line ${place.line}`);
    render(notesArea, notice("bad", jump, withCode(message.replace(/^line \d+: /, ""))));
    if (place) code.markError(place);
  }

  /** @param {(first: string, later: string[]) => Promise<void>} act */
  async function withSpec(act) {
    if (isBusy) return;
    const text = code.text();
    const [first, ...later] = documents(text);
    isBusy = true;
    root.ariaBusy = "true";
    save();
    code.clearError();
    render(explanation);
    render(notesArea, h("p.muted", { role: "status" }, "Planning…"));
    const installed = Promise.all(examplesInUse().map(({ name }) => api.installExample(name)));
    const error = await installed.then(() => act(first, later)).catch(api.ApiError.caught);
    isBusy = false;
    root.ariaBusy = null;
    // If the spec was edited meanwhile, the plan and the error's line number are stale.
    if (text !== code.text()) render(explanation);
    if (error && signal.aborted) toast("bad", error.message);
    else if (error) showError(error, text === code.text() ? first : undefined);
    else showNotes();
    if (explanation.hasChildNodes()) explanation.scrollIntoView({ block: "nearest" });
  }

  /** @param {Error} error */
  const showRetry = ({ message }) =>
    render(notesArea, notice("warn", h("p", withCode(message)), h("p", "Trying again…")));
  const explain = () => withSpec(async (first) => render(explanation, plan(await api.explain(first))));
  const run = () =>
    withSpec(async (first, later) => {
      const job = await submit(first, showRetry);
      runAfter(job, later);
      if (!signal.aborted) navigate(link(`/jobs/${job.id}`));
    });

  function show() {
    clearTimeout(saveTimer);
    entry = entryKey();
    const example = examples.find(({ name }) => name === chosenExample());
    code.set(unsaved.get(entry) ?? currentRoute().query.get("spec") ?? example?.spec ?? "");
    if (unsaved.get(entry) !== undefined) save();
    if (examples.length > 0) render(sidebar, exampleList(examples, save));
    render(explanation);
    showNotes();
  }

  /** @param {KeyboardEvent} event */
  function shortcut(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) (event.shiftKey ? explain : run)();
  }

  setTitle("New job");
  const actions = h("div.actions", button("search", "Explain", explain), button("run", "Run", run, "primary"));
  const keys = h("span.muted.wide", h("kbd", "Ctrl"), " ", h("kbd", "Enter"), " runs it");
  const editor = h(
    "section.card.editor",
    h("header.card-head", h("div.actions", h("h2", "Spec"), keys), actions),
    code.element,
    notesArea,
  );
  root.append(
    h("div.page-head", jobsHeading("New job")),
    h("div.workbench", h("div.stack", editor, explanation), card("Examples", null, sidebar)),
  );
  addEventListener("keydown", shortcut, { signal });
  signal.addEventListener("abort", () => clearTimeout(saveTimer));
  show();
  poll(signal, {
    load: api.examples,
    interval: () => Infinity,
    fail: (error) => render(sidebar, h("div.card-body", notice("bad", error.message))),
    show(loaded) {
      // The editor wraps lines at its own width.
      examples = loaded.map((example) => ({ ...example, spec: example.spec.replace(/(?<=^#.*)\n#/gm, "") }));
      if (!code.text()) return show();
      render(sidebar, exampleList(examples, save));
      if (!notesArea.hasChildNodes()) showNotes();
    },
  });
  return show;
}

function chosenExample() {
  const { query } = currentRoute();
  return query.get("example") ?? (query.has("spec") ? "" : FIRST_EXAMPLE);
}

/** @type {(examples: Example[], beforeLeaving: () => void) => HTMLElement} */
function exampleList(examples, beforeLeaving) {
  const entry = (/** @type {Example} */ { name, spec }) => {
    const summary = /^# ([^.]*)/.exec(spec)?.[1];
    const props = {
      href: link("/jobs/new", { example: name }),
      "aria-current": name === chosenExample() && "true",
      on: { click: beforeLeaving },
    };
    return h("li", h("a", props, h("strong", name), h("small", withCode(summary ?? ""))));
  };
  const ordered = examples.toSorted((a, b) => Number(b.name === FIRST_EXAMPLE) - Number(a.name === FIRST_EXAMPLE));
  return h("ul.examples", ordered.map(entry));
}
