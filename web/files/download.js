// Download links. The browser tells the page nothing of how a download goes, so the file is first checked to be readable.

import * as api from "../app/api.js";
import { h } from "../app/dom.js";
import { count, nameOf, number } from "../app/format.js";
import { fileLink, navigate } from "../app/router.js";
import { toast } from "../widgets/toast.js";

/** @import { Block } from "../app/types.js" */

const BLOCKS_PER_CALL = 1000;
/** One byte is read of this many blocks, since the NameNode hears of a loss only after a while. */
const MAX_PROBES = 32;
/** A quicker check is not worth a message. */
const QUIET_MILLIS = 1000;

/**
 * The properties of a link that downloads a file.
 * @param {string} path
 */
export function downloadProps(path) {
  /** @param {MouseEvent} event */
  function click(event) {
    event.preventDefault();
    download(path);
  }
  return { href: api.downloadUrl(path), download: nameOf(path), on: { click } };
}

/** @param {string} path */
async function download(path) {
  let dismiss = () => {};
  const timer = setTimeout(() => (dismiss = toast("busy", `Checking the blocks of “${nameOf(path)}”…`)), QUIET_MILLIS);
  const error = await checkReadable(path).catch(api.ApiError.caught);
  clearTimeout(timer);
  dismiss();
  if (error) {
    const showBlocks = { text: "Show its blocks", act: () => navigate(fileLink(path, { view: "blocks" })) };
    const summary = `“${nameOf(path)}” cannot be downloaded.`;
    return toast("bad", [summary, error.message], error.kind === "block_unreadable" && showBlocks);
  }
  // It must be in the document, where its click gets the cookie that authenticates a download.
  const link = document.body.appendChild(h("a", { href: api.downloadUrl(path), download: nameOf(path) }));
  link.click();
  link.remove();
}

/** @param {string} path */
async function checkReadable(path) {
  const blocks = await blocksOf(path);
  const missing = blocks.filter(({ health }) => health === "missing");
  if (missing.length > 0) {
    const which = `${number(missing.length)} of its ${count(blocks.length, "block")}`;
    throw new api.ApiError("block_unreadable", `No live DataNode has a good replica of ${which}.`);
  }
  // Blocks that lie on the same DataNodes tend to share a fate, so one of each such group comes first.
  const byHolders = Map.groupBy(blocks, ({ replicas }) => String(replicas.map(({ datanode }) => datanode).sort()));
  const probed = new Set([...[...byHolders.values()].map(([first]) => first), ...blocks]);
  for (const { offset } of [...probed].slice(0, MAX_PROBES)) await api.read(path, offset, 1);
}

/** @param {string} path */
async function blocksOf(path) {
  /** @type {Block[]} */
  const blocks = [];
  for (let total = 1; blocks.length < total;) {
    const map = await api.blockMap(path, blocks.length, BLOCKS_PER_CALL);
    blocks.push(...map.blocks);
    total = map.total;
  }
  return blocks;
}
