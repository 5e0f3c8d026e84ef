// Deleting, undoing, and the Trash page.

import { button, confirm, expect, link, names, test, toast } from "./fixtures.js";

test.beforeEach(({ cluster }) => cluster.dfs("expunge", "--immediate"));

test("what is deleted goes to the trash and can come back, unless the trash is skipped", async ({ page, cluster }) => {
  const { trash } = await cluster.api("session");
  await Promise.all(["a", "b/inner", "c"].map((name) => cluster.put(`/bin/${name}`, name)));
  await page.goto("/#/files/bin");
  await page.getByLabel("Select a", { exact: true }).check();
  await page.getByLabel("Select b").check();
  await confirm(page, "Delete 2", "Delete");
  await expect(names(page)).toHaveText(["c"]);
  // The NameNode does this every few hours.
  await cluster.dfs("mv", `${trash}/Current`, `${trash}/991231000000`);
  await cluster.put("/bin/a", "a later one, which takes the same place in the trash");
  await cluster.dfs("rm", "/bin/a");
  await button(page, "Undo").click();
  await expect(toast(page, "Restored 2 items.")).toBeVisible();
  await expect(names(page)).toHaveText(["b", "a", "c"]);
  expect(await cluster.dfs("cat", "/bin/a")).toBe("a");
  await cluster.dfs("expunge", "--immediate");

  await button(page, "Delete c").click();
  await page.getByLabel("Skip the trash").check();
  await button(page, "Delete").click();
  await expect(names(page)).toHaveText(["b", "a"]);
  await link(page, "Trash").click();
  await expect(page.getByText("The trash is empty")).toBeVisible();
});

test("a delete goes on past an entry that was moved away, and can be tried again or undone", async ({
  page,
  cluster,
  provoked,
}) => {
  provoked.push(/404.*path=%2Fsix%2Fc/);
  const six = [..."abcdef"];
  await Promise.all(six.map((name) => cluster.put(`/six/${name}`, name)));
  await page.goto("/#/files/six");
  await page.getByLabel("Select all on this page").check();
  await button(page, "Delete 6").click();
  await cluster.dfs("mv", "/six/c", "/moved-away");
  await button(page.getByRole("dialog"), "Delete").click();
  const summary = toast(page, "Moved 5 of 6 items to the trash.");
  await expect(summary).toContainText("/six/c: no such file");
  await expect(button(summary, "Undo")).toBeVisible();
  await expect(page.getByText("This folder is empty")).toBeVisible();

  await cluster.dfs("mv", "/moved-away", "/six/c");
  await button(summary, "Try all again").click();
  await button(toast(page, "Moved 6 items to the trash."), "Undo").click();
  await expect(toast(page, "Restored 6 items.")).toBeVisible();
  await expect(names(page)).toHaveText(six);
});

test("the Trash page lists each deletion with its old path and time, and restores or removes it", async ({
  page,
  cluster,
  provoked,
}) => {
  provoked.push(/409.*trash\/restore/);
  for (const version of ["first", "second"]) {
    await cluster.put("/old/deep/notes", version);
    await cluster.dfs("rm", "/old/deep/notes");
  }
  await cluster.dfs("rm", "-r", "/old");
  const { entries } = await cluster.api("trash");
  await page.goto("/");
  await link(page, "Trash").click();
  await expect(names(page)).toHaveText(["/old", "/old/deep/notes", "/old/deep/notes"]);
  const time = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
  await expect(page.locator("main time")).toHaveText(entries.map(({ deleted }) => time.format(deleted)));

  await button(page, "Restore /old/deep/notes").last().click();
  await expect(names(page)).toHaveText(["/old", "/old/deep/notes"]);
  await button(page, "Restore /old/deep/notes").click();
  await expect(toast(page, "was not restored")).toContainText("Something else is at /old/deep/notes now.");
  expect(await cluster.dfs("cat", "/old/deep/notes")).toBe("first");

  await confirm(page, "Delete /old/deep/notes for good", "Delete");
  await expect(names(page)).toHaveText(["/old"]);
  await confirm(page, "Empty the trash", "Delete");
  await expect(page.getByText("The trash is empty")).toBeVisible();
});

test("a page of the trash that is out of date acts on the deletions that it shows", async ({ page, cluster }) => {
  const { trash } = await cluster.api("session");
  const paths = ["/stale/expired", "/stale/purged", "/stale/restored"];
  async function deleteAll(version) {
    for (const path of paths) await cluster.put(path, version);
    await cluster.dfs("rm", ...paths);
  }
  await deleteAll("old");
  const shown = await cluster.api("trash");
  await page.route(/api\/v1\/trash.*limit=100$/, (route) => route.fulfill({ json: shown }));
  await page.goto("/#/trash");
  await cluster.dfs("mv", `${trash}/Current`, `${trash}/991231000000`);
  await cluster.api(`files?skip_trash=true&path=${trash}/991231000000/stale/expired`, { method: "DELETE" });
  await deleteAll("new");

  await confirm(page, "Delete /stale/purged for good", "Delete");
  await button(page, "Restore /stale/restored").click();
  await expect(toast(page, "Restored /stale/restored.")).toBeVisible();
  await button(page, "Restore /stale/expired").click();
  await expect(toast(page, "was not restored")).toContainText("no longer in the trash");
  expect(await cluster.dfs("cat", "/stale/*")).toBe("old");
  const { entries } = await cluster.api("trash");
  expect(entries.map(({ location }) => location).sort()).toEqual(paths.map((path) => `${trash}/Current${path}`));
});

test("an output that a job replaced is in the trash, with a link to that job", async ({ page, cluster }) => {
  await cluster.put("/replaced/in", "new\n");
  await cluster.put("/replaced/out/part", "old\n");
  const spec = "{input: /replaced/in, output: {path: /replaced/out, overwrite: true}}";
  await cluster.dfs("job", "run", cluster.localFile("replace.yaml", spec));
  const [job] = await cluster.api("jobs?limit=1");
  await page.goto("/#/trash");
  await link(page, "/replaced/out").click();
  await expect(names(page)).toHaveText(["part"]);
  await page.goBack();
  await link(page, `Replaced by job ${job.id}`).click();
  await expect(page).toHaveURL(new RegExp(`jobs/${job.id}$`));
});
