import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { button, confirm, expect, link, region, test } from "./fixtures.js";

const state = (page) => page.locator(".page-head .badge");

/** A command that ends once the file is there, or its directory has gone with the cluster. */
const waitFor = (cluster, file) =>
  `until [ -e ${join(cluster.dir, file)} ] || [ ! -d ${cluster.dir} ]; do sleep 0.1; done`;

test("an example brings its data, and its jobs run in turn", async ({ page, cluster }) => {
  await page.goto("/#/jobs/new");
  await expect(page.getByLabel("Job spec")).toHaveValue(/name: word-count/);
  await page.getByRole("link", { name: /^count-then-sort/ }).click();
  await expect(page.getByText("These 2 jobs run one after the other")).toBeVisible();
  await page.keyboard.press("Control+Enter");
  await expect(page).toHaveTitle("sort, succeeded · dfs");
  const counts = (await cluster.dfs("cat", "/results/count-then-sort/part-*")).match(/\d+$/gm).map(Number);
  expect(counts).toEqual(counts.toSorted((a, b) => b - a));
  expect(counts).toHaveLength(48);
});

test("a refusal is shown at its line", async ({ page, cluster, provoked }) => {
  provoked.push(/400.*api\/v1\/jobs/);
  await cluster.put("/wrong/in", "a\n");
  await page.goto("/#/jobs/new");
  for (const [spec, line, cause] of [
    ["input: /wrong/in\nreducer: 3", 2, "did you mean reducers?"],
    ["# First.\n---\ninput: /wrong/in\nreducers: many", 4, "takes a whole number"],
    ["name: x\n\ninput: /wrong/absent\noutput: /wrong/out", 3, "no such file"],
    ["input: /wrong/in\nmap: |\n  SELECT line,\n    lien\n  FROM input\noutput: /wrong/out", 4, "lien"],
    [
      "input: /wrong/in\nmap:\n- SELECT line AS a FROM input\n- SELECT line FROM input\noutput: /wrong/out",
      4,
      "step 2",
    ],
    ["cache:\n  a: /wrong/in\n  b: /wrong/absent\nsql: SELECT * FROM b\noutput: /wrong/out", 3, "cache.b"],
    ["input: /wrong/in\noutput: /wrong", 2, "output"],
  ]) {
    await page.getByLabel("Job spec").fill(spec);
    await expect(page.getByRole("alert")).toBeHidden();
    await button(page, "Run").click();
    await expect(page.getByRole("alert")).toContainText(cause);
    await expect(page.locator(".line-link")).toHaveText(`Line ${line}`);
    await expect(page.locator(".blamed")).toHaveText(spec.split("\n")[line - 1]);
  }
  await page.reload();
  await expect(page.getByLabel("Job spec")).toHaveValue("input: /wrong/in\noutput: /wrong");
});

test("a job's page follows it to its end", async ({ page, cluster }) => {
  await cluster.put("/live/in", "a\n");
  const run = `${waitFor(cluster, "go")}; echo reporter:counter:Sea,gulls,7 >&2; cat`;
  const job = await cluster.submit(
    `{name: live, input: /live/in, map: {run: "${run}"}, reduce: {run: cat}, speculate: false, output: /live/out}`,
  );
  await page.goto("/#/jobs?state=running");
  await page.getByRole("link", { name: job.id }).click();
  await expect(region(page, "Stages")).toContainText("0 of 1 task, 1 running");
  await expect(page.locator(".bar")).toHaveClass(["bar kind-node running"]);
  writeFileSync(join(cluster.dir, "go"), "");
  await expect(state(page)).toHaveText("Succeeded");
  await expect(page.locator(".bar.kind-reduce.succeeded")).toHaveCount(1);
  await expect(region(page, "Counters")).toContainText("Sea.gulls7");
});

test("a job can be killed", async ({ page, cluster }) => {
  await cluster.put("/killed/in", "a\n");
  const job = await cluster.submit(
    `{input: /killed/in, map: {run: "${waitFor(cluster, "never")}"}, output: /killed/out}`,
  );
  await page.goto(`/#/jobs/${job.id}`);
  await confirm(page, "Kill", "Kill");
  await expect(state(page)).toHaveText("Killed");
  expect((await cluster.api(`jobs/${job.id}`)).state).toBe("killed");
});

test("a failed attempt's log is one click away, as text", async ({ page, cluster }) => {
  await cluster.put("/failed/in", "a\n");
  const run = "echo '<img src=x onerror=alert(1)>' >&2; exit 3";
  const job = await cluster.run(
    `{name: <i>doomed</i>, input: /failed/in, map: {run: "${run}", attempts: 1}, output: /failed/out}`,
  );
  await page.goto(`/#/jobs/${job.id}`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("<i>doomed</i>");
  await link(page, "Show the log").click();
  await expect(page.getByRole("dialog").locator("pre")).toHaveText("<img src=x onerror=alert(1)>");
  await page.reload();
  await expect(page.getByRole("dialog")).toContainText("Stage 0, task 0, attempt 0");
  await page.goBack();
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.locator(".bar.failed").click();
  await expect(page.getByRole("dialog").locator("pre")).toContainText("<img");
});

test("the copy of a job's spec means what the original did", async ({ page, cluster }) => {
  await cluster.put("/copied/t.csv", "n;s\n1;a: b\n");
  const original = await cluster.run(
    JSON.stringify({
      name: "true",
      params: { skip: 0, day: "2026-01-31", format: "text" },
      input: { path: "/copied/t.csv", format: "csv", delimiter: ";", header: false, skip: 1, columns: ["n int", "s"] },
      cache: { path: "/copied/t.csv" },
      map: ["SELECT s, 'x: #y' AS t\n  FROM input -- 数\n", { run: "cat\ncat", columns: ["s", "t"] }],
      output: { path: "/copied/out", overwrite: true },
    }),
  );
  await page.goto(`/#/jobs/${original.id}`);
  await button(page, "Edit a copy").click();
  await expect(page.getByLabel("Job spec")).toHaveValue(/^name: "true"/);
  await button(page, "Run").click();
  await expect(state(page)).toHaveText("Succeeded");
  const copy = page.url().split("/").pop();
  expect(copy).not.toBe(original.id);
  expect(await cluster.api(`jobs/${copy}/spec`)).toEqual(await cluster.api(`jobs/${original.id}/spec`));
});
