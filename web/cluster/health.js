// The names and health of a cluster and its DataNodes, shared by every view that shows them.

import { count, compareNatural } from "../app/format.js";

/** @import { Cluster, DataNode } from "../app/types.js" */
/** @typedef {{ tone: import("../widgets/basics.js").Tone, text: string }} Health */

/**
 * The cluster's most severe condition.
 * @param {Cluster} cluster
 * @returns {Health}
 */
export function clusterHealth(cluster) {
  const dead = cluster.datanodes.filter((node) => !node.live && node.duty === "in_service").length;
  if (cluster.safe_mode) return { tone: "warn", text: "Safe mode" };
  if (cluster.missing_blocks > 0) return { tone: "bad", text: `${count(cluster.missing_blocks, "block")} missing` };
  if (!cluster.datanodes.some((node) => node.live)) return { tone: "bad", text: "No DataNodes" };
  if (cluster.copies_under_way > 0) return { tone: "busy", text: "Repairing" };
  if (dead > 0) return { tone: "warn", text: `${count(dead, "DataNode")} dead` };
  if (cluster.under_replicated_blocks > 0) return { tone: "warn", text: "Short of replicas" };
  if (cluster.datanodes.some((node) => node.failed_disks > 0)) return { tone: "warn", text: "A disk has failed" };
  return { tone: "good", text: "Healthy" };
}

/**
 * @param {DataNode} node
 * @returns {Health}
 */
export function nodeHealth(node) {
  if (node.duty === "decommission") {
    return node.blocks_to_hand_over > 0 ? { tone: "busy", text: "Leaving" } : { tone: "quiet", text: "Decommissioned" };
  }
  if (node.duty !== "in_service") return { tone: "quiet", text: "Maintenance" };
  if (!node.live) return { tone: "bad", text: "Dead" };
  return node.stale ? { tone: "warn", text: "Silent" } : { tone: "good", text: "Live" };
}

/** @param {DataNode} node */
export const nodeName = (node) => `${node.host}:${node.data_port}`;

/** @param {DataNode[]} nodes */
export function byRack(nodes) {
  const sorted = nodes.toSorted((a, b) => compareNatural(a.rack, b.rack) || compareNatural(nodeName(a), nodeName(b)));
  return [...Map.groupBy(sorted, (node) => node.rack)];
}
