// What the pages show during faults, without a reload.

import { writeFileSync } from "node:fs";

import { destructiveTest as test, expect, link, names, region } from "./fixtures.js";

const copies = (page) => page.locator(".block-grid .copies");
const health = (page) => page.locator(".health");

test("the block map shows a DataNode die, heals, and shows damage", async ({ page, cluster }) => {
  await cluster.put("/f", "x".repeat(2048), { block_size: 512 });
  await page.goto("/#/files/f?view=blocks");
  await expect(copies(page)).toHaveText(["3", "3", "3", "3"]);

  // With only two DataNodes left, repair must wait for another, so the loss stays in view.
  cluster.kill("datanode-1");
  const dead = page.getByRole("row", { name: "Dead" });
  await expect(page.getByText("All short of replicas")).toBeVisible();
  await expect(copies(page)).toHaveText(["2", "2", "2", "2"]);
  await expect(dead).toHaveCount(1);
  await expect(dead.getByRole("img")).toHaveCount(0);

  const added = `127.0.0.1:${(await cluster.addDataNode("/new-rack")).data_port}`;
  await expect(page.getByText("All healthy")).toBeVisible();
  await expect(copies(page)).toHaveText(["3", "3", "3", "3"]);
  await expect(page.getByRole("row", { name: added }).getByRole("img", { name: "Good replica" })).toHaveCount(4);

  const { blocks } = await cluster.api("files/blocks?path=/f");
  for (const replica of cluster.replicas(blocks[2].id)) writeFileSync(replica, "y", { flag: "r+" });
  await expect(cluster.dfs("fsck", "--verify", "/f")).rejects.toMatchObject({ code: 3 });
  await expect(page.getByText("1 missing")).toBeVisible();
  await expect(page.getByRole("img", { name: "Corrupt replica of block 2" })).toHaveCount(3);
  await expect(copies(page)).toHaveText(["3", "3", "0", "3"]);

  await link(page, "Cluster").click();
  await expect(health(page)).toHaveText("1 block missing");
  await expect(region(page, "Replication")).toContainText("75% of blocks have all their replicas");
  await expect(region(page, "Rack /new-rack").getByRole("article", { name: added })).toContainText("Live");
  await expect(region(page, "Rack /default-rack").getByText("Dead")).toHaveCount(1);
  await expect(region(page, "Workers").getByText("0 of 2")).toHaveCount(3);
});

test("the pages say what is down, and catch up when it is back", async ({ page, cluster, provoked }) => {
  provoked.push(/status of 503/, /net::ERR_/);
  await page.goto("/#/jobs");
  await expect(page.getByText("No job has run yet")).toBeVisible();
  await expect(health(page)).toHaveText("Healthy");
  cluster.kill("scheduler");
  await expect(page.getByText("The scheduler does not answer")).toBeVisible();

  await cluster.put("/f", "still here");
  await cluster.dfs("admin", "safemode", "enter");
  await expect(page.getByText("Files can be read, but not changed.")).toBeVisible();
  await cluster.dfs("admin", "safemode", "leave");
  await page.goto("/#/files/f");
  await expect(page.locator("pre")).toHaveText("still here");

  await page.goto("/#/files");
  await expect(names(page).last()).toHaveText("f");
  cluster.kill("namenode-0");
  await expect(page.getByRole("alert")).toContainText("The NameNode does not answer.");
  await expect(names(page).last()).toHaveText("f");
  cluster.restart("namenode-0");
  await expect(page.getByRole("alert")).toBeHidden();
  await cluster.dfs("mv", "/f", "/g");
  await expect(names(page).last()).toHaveText("g");
});
