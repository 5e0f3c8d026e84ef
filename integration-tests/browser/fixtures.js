// What every test gets: a cluster, and a page that fails the test if it reports any fault or calls another server.

import { readFile } from "node:fs/promises";

import { test as base, expect } from "@playwright/test";

import { Cluster } from "./cluster.js";

export { expect };

/** How the pages learn that a name is free. */
const EXISTENCE_CHECK = /status of 404.*api\/v1\/files\?.*limit=0$/;

export const test = base.extend({
  // Playwright reads a fixture's needs from this pattern, so it must be there even when empty.
  // eslint-disable-next-line no-empty-pattern
  sharedCluster: [({}, use) => Cluster.with([], use), { scope: "worker" }],
  cluster: ({ sharedCluster }, use) => use(sharedCluster),
  baseURL: ({ cluster }, use) => use(cluster.url),

  /** Chromium logs each failed request as an error. A test that provokes some adds patterns for them here. */
  // eslint-disable-next-line no-empty-pattern
  provoked: ({}, use) => use([EXISTENCE_CHECK]),

  page: async ({ page, provoked, cluster }, use, testInfo) => {
    const faults = [];
    page.on(
      "console",
      (message) => message.type() === "error" && faults.push(`${message.text()} ${message.location().url}`),
    );
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => {
      faults.push(`The browser opened a dialog: ${dialog.type()} ${dialog.message()}`);
      dialog.accept();
    });
    page.on("request", (request) => request.url().startsWith(cluster.url) || faults.push(`Called ${request.url()}`));
    await page.addInitScript(() =>
      addEventListener("securitypolicyviolation", (event) => console.error(`Violated ${event.violatedDirective}`)),
    );
    await use(page);
    if (testInfo.status !== "passed") await testInfo.attach("cluster", { body: cluster.log() });
    const isProvoked = (fault) =>
      fault.startsWith("Failed to load resource") && provoked.some((pattern) => pattern.test(fault));
    expect(faults.filter((fault) => !isProvoked(fault))).toEqual([]);
  },
});

/** For a test that needs a cluster of its own. */
export const testWith = (flags, options) =>
  // eslint-disable-next-line no-empty-pattern
  test.extend({ cluster: ({}, use) => Cluster.with(flags, use, options) });

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const names = (page) => page.locator("a.entry bdi");
export const health = (page) => page.locator(".health .badge");
export const jobState = (page) => page.locator(".page-head .badge");
export const toast = (page, text) => page.locator(".toast", { hasText: text });

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
}

/** Presses a button, and then the button of the dialog that it opens. */
export async function confirm(page, opener, verb) {
  await button(page, opener).click();
  await button(page.getByRole("dialog"), verb).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

/** Chooses files, given as names and contents, in the browser's file picker. */
export function pick(page, files) {
  const payload = ([name, text]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
  return choose(page, () => button(page, "Upload").click(), Object.entries(files).map(payload));
}

/** Answers the file picker that `open` opens. */
export async function choose(page, open, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), open()]);
  await chooser.setFiles(files);
}

export async function download(page, target) {
  const [saved] = await Promise.all([page.waitForEvent("download"), target.click()]);
  return { name: saved.suggestedFilename(), bytes: await readFile(await saved.path()) };
}
