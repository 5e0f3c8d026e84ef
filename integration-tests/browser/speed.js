// Times the listing of a directory of 100,000 entries, from a change of address until the new rows are drawn.

import { chromium } from "@playwright/test";

import { Cluster } from "./cluster.js";
import { launchOptions } from "./playwright.config.js";

const ENTRIES = 100_000;
const CALLS_AT_ONCE = 64;
const ROUNDS = 11;
const VIEWS = ["page=2", "page=500", "sort=modified&descending=1&page=500", "sort=size", "q=y-77"];

async function fill(cluster) {
  let next = 0;
  async function keepMaking() {
    while (next < ENTRIES) {
      const name = `entry-${(next++ * 7919) % ENTRIES}`;
      const answer = await fetch(`${cluster.url}/webhdfs/v1/large/${name}?op=MKDIRS&user.name=dfs`, { method: "PUT" });
      if (!(await answer.json()).boolean) throw new Error(`cannot make ${name}`);
    }
  }
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, keepMaking));
}

/** Runs in the page. */
async function timeTo(query) {
  const firstName = () => document.querySelector("a.entry").textContent;
  const before = firstName();
  const start = performance.now();
  location.hash = `/files/large?${query}`;
  while (firstName() === before) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}

await Cluster.with(["--datanodes", "1"], async (cluster) => {
  await fill(cluster);
  const browser = await chromium.launch(launchOptions);
  const page = await browser.newPage();
  await page.goto(`${cluster.url}/#/files/large`);
  await page.getByText("100,000 items").waitFor();
  const times = VIEWS.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, view] of VIEWS.entries()) times[index].push(await page.evaluate(timeTo, view));
  }
  const median = (values) => values.toSorted((a, b) => a - b)[ROUNDS >> 1];
  VIEWS.forEach((view, index) => console.log(`${median(times[index]).toFixed(0).padStart(5)} ms  ${view}`));
  await browser.close();
});
