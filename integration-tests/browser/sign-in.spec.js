// A cluster with authentication: signing in and out, acting as oneself, and losing one's token.

import { readFileSync } from "node:fs";

import { button, download, expect, jobState, link, names, pick, signIn, testWith } from "./fixtures.js";

const test = testWith(["--datanodes", "1"], { secured: true });
const testOverTls = testWith(["--datanodes", "1"], { secured: true, tls: true }).extend({ ignoreHTTPSErrors: true });

test("a user signs in, works as themselves, and is sent back when the token is revoked", async ({
  page,
  cluster,
  provoked,
}) => {
  provoked.push(/status of 40[13]/);
  const token = await cluster.tokenOf("ann");
  await cluster.dfs("mkdir", "-p", "/user/ann", "/user/bob");
  await cluster.dfs("chown", "ann", "/user/ann");
  await cluster.dfs("chmod", "700", "/user/bob");

  await page.goto("/#/files/user/ann");
  await signIn(page, token.replace(/\.[^.]*$/, ".AAAA"));
  await expect(page.getByRole("alert")).toContainText("not signed with this cluster's secret");
  await signIn(page, ` ${token} `);
  await expect(page.locator(".user")).toHaveText("ann");

  await pick(page, { "notes.txt": "mine" });
  await expect(names(page)).toHaveText(["notes.txt"]);
  expect(await cluster.dfs("stat", "%u", "/user/ann/notes.txt")).toBe("ann\n");
  await link(page.getByRole("table"), "notes.txt").click();
  expect(await page.context().cookies()).toEqual([]);
  expect((await download(page, link(page, "Download"))).bytes.toString()).toBe("mine");

  await page.goto("/#/files/user/bob");
  await expect(page.getByRole("heading", { name: "You may not see this" })).toBeVisible();

  await cluster.dfs("token", "revoke", "--user", "ann");
  await expect(page.getByRole("alert")).toContainText("revoked");
  await signIn(page, await cluster.tokenOf("ann"));
  await button(page, "Sign out").click();
  await expect(page.getByRole("heading", { name: "Sign in to dfs" })).toBeVisible();
  expect(await page.evaluate(() => localStorage.getItem("token"))).toBeNull();
});

testOverTls(
  "over TLS, an ordinary user runs the first example in their home, and works with its output",
  async ({ page, cluster, provoked }) => {
    provoked.push(/status of 401/);
    await page.goto("/#/jobs/new");
    expect(page.url()).toMatch(/^https:/);
    await signIn(page, await cluster.tokenOf("ann"));
    await expect(page.getByText("store the sample data in /user/ann/examples/word-count")).toBeVisible();
    await button(page, "Run").click();
    await expect(jobState(page)).toHaveText("Succeeded");
    await link(page, "Open the output").click();
    await link(page, "part-r-00000").click();
    const { bytes } = await download(page, link(page, "Download"));
    expect(bytes).toEqual(readFileSync(new URL("../../examples/word-count/expected/part-r-00000", import.meta.url)));
    expect(page.url()).toContain("#/files/user/ann/results/word-count/");
    expect(await page.context().cookies()).toMatchObject([{ name: "dfs-token", secure: true }]);

    await page.goto("/#/files/user/ann");
    await pick(page, { "notes.txt": "mine\n" });
    await link(page.getByRole("table"), "notes.txt").click();
    await link(page, "Use in a job").click();
    await button(page, "Run").click();
    await expect(jobState(page)).toHaveText("Succeeded");
    expect(await cluster.dfs("cat", "/user/ann/results/first-rows/part-*")).toBe("line\nmine\n");
  },
);
