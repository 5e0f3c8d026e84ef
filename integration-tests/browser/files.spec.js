import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { button, choose, download, expect, link, names, pick, region, test, toast } from "./fixtures.js";

const MARKUP = "<img src=x onerror=alert(1)>";

test("any name is shown as text, and its file comes back intact", async ({ page, cluster }) => {
  const odd = [MARKUP, "a b+c%20#?.txt", "数据.txt"];
  const files = Object.fromEntries(odd.map((name) => [name, `<script>alert(2)</script> ${name}`]));
  await cluster.dfs("mkdir", "/odd");
  await page.goto("/#/files/odd");
  await pick(page, files);
  await expect(names(page)).toHaveText(odd);
  await button(region(page, "Uploads"), "Close").click();

  for (const name of odd) {
    await link(page.getByRole("main"), name).click();
    await page.reload();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
    await expect(page.locator("pre")).toHaveText(files[name]);
    await expect(page.locator("main img, main script")).toHaveCount(0);
    const saved = await download(page, link(page, "Download"));
    // The browser replaces what some filesystems forbid in a name.
    expect(saved).toEqual({ name: name.replace(/[<>?]/g, "_"), bytes: Buffer.from(files[name]) });
    await page.goBack();
    await button(page, `Rename ${name}`).click();
    await page.getByLabel("New name").fill(`+ ${name}`);
    await page.keyboard.press("Enter");
    await expect(link(page, `+ ${name}`)).toBeVisible();
  }
  expect(await cluster.dfs("ls", "-C", "/odd")).toBe(odd.map((name) => `/odd/+ ${name}\n`).join(""));
});

test("a stored page is a download, and the pages can make no markup", async ({ page, cluster, context }) => {
  await cluster.put("/stored/page.html", "<script>alert(1)</script>");
  await page.goto("/#/files/stored");
  const opened = page.evaluate(() => location.assign("/api/v1/files/content?path=/stored/page.html"));
  const [saved] = await Promise.all([page.waitForEvent("download"), opened]);
  expect(saved.suggestedFilename()).toBe("page.html");

  // In another tab, since a violation in `page` fails the test.
  const other = await context.newPage();
  await other.goto("/");
  await expect(other.evaluate(() => (document.body.innerHTML = "<b>"))).rejects.toThrow("TrustedHTML");
});

test("a dropped folder is stored whole, and a taken name is replaced only when asked", async ({
  page,
  cluster,
  context,
  provoked,
}) => {
  provoked.push(/409.*taken/);
  const local = (name) => join(cluster.dir, "dropped", name);
  const large = randomBytes(1 << 20);
  mkdirSync(local("tree/empty"), { recursive: true });
  writeFileSync(local("tree/large.bin"), large);
  writeFileSync(local("taken"), "new");
  await cluster.put("/drop/taken", "old");
  await page.goto("/#/files/drop");
  await expect(names(page)).toHaveText(["taken"]);

  const browser = await context.newCDPSession(page);
  const throttle = (uploadThroughput) =>
    browser.send("Network.emulateNetworkConditions", {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    });
  const data = { items: [], files: [local("tree"), local("taken")], dragOperationsMask: 1 };
  const drag = (type) => browser.send("Input.dispatchDragEvent", { type, x: 400, y: 400, data });
  await browser.send("Network.enable");
  await throttle(16 << 10);
  await drag("dragEnter");
  await expect(page.getByText("Drop to upload to /drop")).toBeVisible();
  await drag("dragOver");
  await drag("drop");
  await expect(region(page, "Uploads")).toContainText(/large\.bin[1-9]\d?% of 1 MiB/);
  await throttle(-1);

  await expect(region(page, "Uploads")).toContainText("Uploaded 1 of 2 files");
  await expect(region(page, "Uploads")).toContainText("This name is taken.");
  expect(await cluster.dfs("cat", "/drop/taken")).toBe("old");
  await button(page, "Replace").click();
  await expect(region(page, "Uploads")).toContainText("Uploaded 2 files");
  expect(await cluster.dfs("cat", "/drop/taken")).toBe("new");
  await link(page, "tree").click();
  await expect(names(page)).toHaveText(["empty", "large.bin"]);
  expect((await download(page, link(page, "Download large.bin"))).bytes.equals(large)).toBe(true);
});

test("a listing is paged, sorted and filtered, and its address holds all three", async ({ page, cluster }) => {
  const folders = Array.from({ length: 210 }, (_, index) => `d${String(index).padStart(3, "0")}`);
  await cluster.dfs("mkdir", "-p", ...folders.map((name) => `/many/${name}`), "/many/d150/inside");
  await page.goto("/#/files/many");
  await expect(names(page)).toHaveText(folders.slice(0, 100));
  await link(page, "Last page").click();
  await expect(names(page)).toHaveText(folders.slice(200));
  await link(page, "Size").click();
  await expect(names(page).first()).toHaveText("d150");

  await page.keyboard.press("/");
  await page.keyboard.type("D20");
  await page.reload();
  await expect(page.getByRole("searchbox")).toHaveValue("D20");
  await expect(names(page)).toHaveText(folders.slice(200).reverse());
  await page.goBack();
  await expect(page.getByText("201–210 of 210")).toBeVisible();
  await expect(page.getByRole("searchbox")).toHaveValue("");
});

test("a listing refreshes by itself, and can be worked from the keyboard", async ({ page, cluster }) => {
  await Promise.all(["b", "c"].map((name) => cluster.put(`/keys/${name}`, name)));
  await page.goto("/#/files/keys");
  await link(page, "b").focus();
  await cluster.put("/keys/a", "a");
  await expect(names(page)).toHaveText(["a", "b", "c"]);
  await page.keyboard.press("ArrowDown");
  await expect(link(page, "c")).toBeFocused();

  await page.keyboard.press("F2");
  await page.keyboard.type("a\n");
  await expect(page.getByRole("alert")).toContainText("already exists");
  await page.keyboard.press("Escape");
  await expect(link(page, "c")).toBeFocused();
  await page.keyboard.press("Delete");
  await expect(button(page, "Cancel")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  expect(await cluster.dfs("cat", "/keys/*")).toBe("abc");

  await page.keyboard.press("F2");
  await page.keyboard.type("0\n");
  await expect(link(page, "0")).toBeFocused();
  await page.keyboard.press("Delete");
  await button(page, "Delete").press("Enter");
  await expect(names(page)).toHaveText(["a", "b"]);
  await expect(link(page, "a")).toBeFocused();
});

test("the next page is shown from its top, and Back returns to the same place", async ({ page, cluster }) => {
  const folders = Array.from({ length: 210 }, (_, index) => `/place/d${String(index).padStart(3, "0")}`);
  await cluster.dfs("mkdir", "-p", ...folders);
  await page.goto("/#/files/place");
  await link(page, "d099").scrollIntoViewIfNeeded();
  await link(page, "Next page").press("Enter");
  await expect(link(page, "d100")).toBeInViewport();
  await expect(link(page, "Next page")).toBeFocused();
  await expect(link(page, "Next page")).toBeInViewport();

  await link(page, "d160").focus();
  const top = await page.evaluate(() => scrollY);
  await page.keyboard.press("Enter");
  await expect(page.getByText("This folder is empty")).toBeVisible();
  await page.goBack();
  await expect(link(page, "d160")).toBeFocused();
  expect(await page.evaluate(() => scrollY)).toBe(top);
  await page.goBack();
  await expect(link(page, "d099")).toBeInViewport();
});

test("a name that is taken or blank is refused in plain words, and a folder's path moves into it", async ({
  page,
  cluster,
}) => {
  await cluster.put("/naming/file", "");
  await cluster.dfs("mkdir", "/naming/folder");
  await page.goto("/#/files/naming");
  const submit = async (name) => {
    await page.getByRole("textbox").fill(name);
    await page.keyboard.press("Enter");
  };
  for (const opener of ["New folder", "Rename file"]) {
    await button(page, opener).click();
    await submit("folder");
    await expect(page.getByRole("alert")).toContainText("A folder named “folder” already exists in /naming.");
    await submit("   ");
    await expect(page.getByRole("alert")).toHaveText("A name cannot be only spaces.");
    await page.keyboard.press("Escape");
  }
  await button(page, "Rename file").click();
  await submit("folder/");
  await expect(toast(page, "Moved “file” to /naming/folder/file.")).toBeVisible();
  await expect(names(page)).toHaveText(["folder"]);
  expect(await cluster.dfs("ls", "-C", "/naming/folder")).toBe("/naming/folder/file\n");
});

test("a folder is uploaded by keyboard or by dropping, all but what has a bad name", async ({
  page,
  cluster,
  context,
  provoked,
}) => {
  provoked.push(/400.*b%3Ad/);
  for (const name of ["a/1", "b:d/2", "b:d/3", "c/4"]) cluster.localFile(`mixed/${name}`, name);
  const folder = join(cluster.dir, "mixed");
  const tray = region(page, "Uploads");
  async function drop() {
    const browser = await context.newCDPSession(page);
    const data = { items: [], files: [folder], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"])
      await browser.send("Input.dispatchDragEvent", { type, x: 400, y: 400, data });
  }
  const byKeyboard = () => choose(page, () => button(page, "Upload folder").press("Enter"), folder);
  for (const [target, upload] of Object.entries({ "/by-keyboard": byKeyboard, "/by-drop": drop })) {
    await cluster.dfs("mkdir", target);
    await page.goto(`/#/files${target}`);
    await expect(page.getByText("This folder is empty")).toBeVisible();
    await upload();
    await expect(tray).toContainText("Uploaded 2 of 4 files, 2 failed");
    await expect(tray.getByText("a name cannot contain ':'")).toHaveCount(2);
    expect(await cluster.dfs("cat", `${target}/mixed/*/*`)).toBe("a/1c/4");
    await expect(button(tray, "Try all again")).toBeVisible();
    await button(tray, "Undo").click();
    await button(page.getByRole("dialog"), "Delete").click();
    await expect(tray).toBeHidden();
    await expect.poll(() => cluster.dfs("find", target)).toBe(`${target}\n`);
  }
});

test("Undo takes back one upload, and nothing that was stored before it or since", async ({
  page,
  cluster,
  provoked,
}) => {
  provoked.push(/400.*b%3Ad/);
  for (const name of ["a/deep/1", "b:d/2", "c/3", "c/4"]) cluster.localFile(`partly/${name}`, name);
  const tray = region(page, "Uploads");
  await cluster.dfs("mkdir", "/undone");
  await page.goto("/#/files/undone");
  await pick(page, { before: "" });
  await choose(page, () => button(page, "Upload folder").click(), join(cluster.dir, "partly"));
  await expect(tray).toContainText("Uploaded 4 of 5 files, 1 failed");
  await pick(page, { since: "" });
  await expect(tray).toContainText("Uploaded 5 of 6 files, 1 failed");
  await cluster.put("/undone/partly/c/added", "");
  await cluster.put("/undone/partly/c/4", "another's", { overwrite: true });

  await button(tray, "Undo").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(toast(page, "Moved 2 of 3 items")).toContainText("c/4: something else has taken its place");
  await expect(tray).toContainText("Uploaded 2 files");
  const left = ["", "/before", "/partly", "/partly/c", "/partly/c/4", "/partly/c/added", "/since"];
  await expect.poll(() => cluster.dfs("find", "/undone")).toBe(left.map((path) => `/undone${path}\n`).join(""));
});

test("a slow listing is waited for, given up when it is of no use, and never left stale in silence", async ({
  page,
  cluster,
}) => {
  await Promise.all(["abc", "x"].map((name) => cluster.put(`/slow/${name}`, name)));
  await page.clock.install();
  await page.goto("/#/files/slow");
  await expect(names(page)).toHaveText(["abc", "x"]);
  const held = [];
  await page.route(/api\/v1\/(files\?.*contains=a|trash)/, (route) => held.push(route));
  const open = () => held.filter((route) => !route.request().failure());
  const filters = () => open().map((route) => new URL(route.request().url()).searchParams.get("contains"));
  for (const filter of ["a", "ab", "abc"]) {
    await page.getByRole("searchbox").fill(filter);
    await expect.poll(filters).toEqual([filter]);
  }
  await page.clock.fastForward(60_000);
  await held.pop().continue();
  await expect(names(page)).toHaveText(["abc"]);

  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 30_000);
  await page.getByRole("searchbox").fill("a");
  await page.clock.runFor(1000);
  await expect.poll(filters).toEqual(["a"]);
  await page.clock.fastForward(298_000);
  // The NameNode answers other calls, so the header has nothing to tell.
  await page.evaluate(async () => (await import("/ui/app/api.js")).examples());
  await page.clock.fastForward(3000);
  await expect(page.getByRole("main")).toContainText("The NameNode has not answered for 300 s.");
  await page.clock.resume();

  await link(page, "Trash").click();
  await expect.poll(() => open().map((route) => route.request().url())).toEqual([expect.stringContaining("trash")]);
  await link(page, "Jobs").click();
  await expect.poll(filters).toEqual([]);
});

test("uploads that failed are all tried again at once", async ({ page, cluster, provoked }) => {
  provoked.push(/Failed.*path=%2Ffull/);
  await cluster.dfs("mkdir", "/full");
  await cluster.dfs("admin", "quota", "--names", "1", "/full");
  await page.goto("/#/files/full");
  await pick(page, { a: "a", b: "b" });
  await expect(region(page, "Uploads")).toContainText("Uploaded 0 of 2 files, 2 failed");
  await cluster.dfs("admin", "quota", "--names", "none", "/full");
  await button(page, "Try all again").click();
  await expect(names(page)).toHaveText(["a", "b"]);
});

test("a file that changed on disk after it was chosen is named as the cause", async ({ page, cluster, provoked }) => {
  provoked.push(/409.*changing/, /ERR_UPLOAD_FILE_CHANGED/);
  await cluster.put("/changing/report", "stored");
  const local = cluster.localFile("report", "first");
  utimesSync(local, 1, 1);
  await page.goto("/#/files/changing");
  await choose(page, () => button(page, "Upload").click(), local);
  await expect(region(page, "Uploads")).toContainText("This name is taken.");
  writeFileSync(local, "second");
  await button(page, "Replace").click();
  await expect(region(page, "Uploads")).toContainText("It was changed, moved or deleted on this computer");
  await choose(page, () => button(page, "Choose again").click(), local);
  await expect(region(page, "Uploads")).toContainText("Uploaded 1 file");
  expect(await cluster.dfs("cat", "/changing/report")).toBe("second");
});

test("a file is not listed until its upload is complete", async ({ page, cluster }) => {
  await cluster.put("/drafts/older", "");
  const { readable, writable } = new TransformStream();
  const stored = cluster.api("files/content?path=/drafts/slow", { method: "PUT", body: readable, duplex: "half" });
  const writer = writable.getWriter();
  await writer.write(Buffer.from("a start"));
  await expect.poll(() => cluster.dfs("find", "/drafts")).toContain(".draft");
  await page.goto("/#/files/drafts");
  await expect(names(page)).toHaveText(["older"]);
  await expect(page.getByText("1 item", { exact: true })).toBeVisible();
  await writer.close();
  await stored;
  await expect(names(page)).toHaveText(["older", "slow"]);
});

test("a download says which block is lost, even before the NameNode knows", async ({ page, cluster, provoked }) => {
  provoked.push(/Failed.*path=%2Fholed/);
  await cluster.put("/holed", "x".repeat(1536), { block_size: 512 });
  const { blocks } = await cluster.api("files/blocks?path=/holed");
  await page.goto("/#/files?q=holed");
  for (const replica of cluster.replicas(blocks[1].id)) rmSync(replica);
  await link(page, "Download holed").click();
  await expect(toast(page, "“holed” cannot be downloaded.")).toContainText("good replica of");
  await button(page, "Show its blocks").click();
  await expect(page.locator(".block-grid")).toBeVisible();
});

test("CSV, Parquet and compressed text are previewed as a job reads them", async ({ page, cluster }) => {
  await cluster.put("/tables/t.csv", `\ufeffid,<b>note</b>\r\n1,${MARKUP}\r\n2,"x,\ny"\r\n3,\r\n`);
  await cluster.put("/tables/t.txt.gz", gzipSync("packed\n"));
  await cluster.run(
    "{input: {path: /tables/t.csv, format: csv, multiline: true}, output: {path: /tables/p, format: parquet}}",
  );
  for (const file of ["t.csv", "p/part-m-00000.parquet"]) {
    await page.goto(`/#/files/tables/${file}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(file.replace("p/", ""));
    await expect(page.locator(".rows thead th")).toHaveText(["idbigint", "<b>note</b>text"]);
    await expect(page.locator(".rows tbody td")).toHaveText(["1", MARKUP, "2", "x,\ny", "3", "NULL"]);
  }
  await page.goto("/#/files/tables/t.txt.gz");
  await expect(page.locator(".rows tbody td")).toHaveText(["packed"]);
});

test("a file in another encoding is never shown garbled", async ({ page, cluster }) => {
  await cluster.put("/cities", Buffer.from("313bb1b1bea90a", "hex"));
  await page.goto("/#/files/cities");
  await expect(page.getByText("It is not utf-8 text.")).toBeVisible();
  await page.getByLabel("Encoding").selectOption("gbk");
  await expect(page.locator("pre")).toHaveText("1;北京");
  await page.goto("/#/files/cities?format=csv&delimiter=;&header=no&encoding=gbk");
  await expect(page.locator(".rows tbody td")).toHaveText(["1", "北京"]);
});
