// A real cluster on free ports, in a temporary directory, with fault injection.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, openSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

import { expect } from "@playwright/test";

const DEADLINE = { timeout: 120_000, intervals: [100] };
/** Nothing of the caller's own `DFS_*` settings may reach the cluster. */
const ENVIRONMENT = { PATH: process.env.PATH };

export class Cluster {
  dir = mkdtempSync(join(tmpdir(), "dfs-browser-"));
  #log = openSync(join(this.dir, "log"), "a");
  #children = [];
  #processes = [];
  #environment = { ...ENVIRONMENT };

  /** Runs `use` on a cluster that `dfs up` starts with these flags, and stops it whatever happens. */
  static async with(flags, use, { secured = false } = {}) {
    const cluster = new Cluster();
    try {
      if (secured) await cluster.#secure();
      await cluster.#up(flags);
      await use(cluster);
    } finally {
      await cluster.#stop();
    }
  }

  /** From here on the cluster has a secret, and `dfs` an admin's token. */
  async #secure() {
    this.#environment.DFS_SECRET_FILE = join(this.dir, "secret");
    await this.#run(["secret", "create", this.#environment.DFS_SECRET_FILE]);
    this.#environment.DFS_TOKEN = await this.tokenOf("admin", "--admin");
  }

  async tokenOf(...words) {
    return (await this.#run(["token", "create", ...words])).trim();
  }

  async #run(words) {
    return (await promisify(execFile)(process.env.DFS_BINARY, words, { env: this.#environment })).stdout;
  }

  async #up(flags) {
    const up = this.#start([
      "up",
      "--dir",
      join(this.dir, "data"),
      "--port",
      "0",
      "--rpc-port",
      "0",
      "--slots",
      "2",
      ...flags,
    ]);
    const manifest = join(this.dir, "data/cluster.json");
    await expect.poll(() => existsSync(manifest) || up.exitCode !== null, DEADLINE).toBe(true);
    expect(up.exitCode, this.log()).toBeNull();
    ({ namenode: this.url, processes: this.#processes } = JSON.parse(readFileSync(manifest, "utf8")));
  }

  #start(words) {
    const child = spawn(process.env.DFS_BINARY, words, {
      env: this.#environment,
      stdio: ["ignore", this.#log, this.#log],
    });
    this.#children.push({ child, ended: once(child, "exit") });
    return child;
  }

  async #stop() {
    for (const { child } of this.#children) child.kill();
    await Promise.allSettled(this.#children.map(({ ended }) => ended));
    rmSync(this.dir, { recursive: true });
  }

  log() {
    return readFileSync(join(this.dir, "log"), "utf8");
  }

  /** Returns the command's standard output, and throws unless it succeeds. */
  dfs(...words) {
    return this.#run([...words, "--namenode", this.url]);
  }

  async api(route, request) {
    const response = await fetch(`${this.url}/api/v1/${route}`, request);
    const answer = await response.json();
    expect(response.ok, answer.message).toBe(true);
    return answer;
  }

  put(path, body, options = {}) {
    return this.api(`files/content?${new URLSearchParams({ path, ...options })}`, { method: "PUT", body });
  }

  submit(spec) {
    return this.api("jobs", { method: "POST", body: spec });
  }

  /** Returns the job's final report, however it ends. */
  async run(spec) {
    let job = await this.submit(spec);
    while (job.state === "running") job = await this.api(`jobs/${job.id}?wait=30s`);
    return job;
  }

  /** `name` is as in `cluster.json`, such as `datanode-0`. */
  kill(name) {
    process.kill(this.#process(name).pid, "SIGKILL");
  }

  restart(name) {
    this.#start(this.#process(name).command.slice(1));
  }

  #process(name) {
    return this.#processes.find((candidate) => candidate.name === name);
  }

  /** Starts one more DataNode, and gives its entry in the cluster's report. */
  async addDataNode(rack) {
    const datanodes = async () => (await this.api("cluster")).datanodes;
    const known = (await datanodes()).map(({ id }) => id);
    const ports = ["--listen", "127.0.0.1:0", "--data-listen", "127.0.0.1:0"];
    this.#start(["datanode", "--dir", this.#newDir(), "--namenode", this.url, "--rack", rack, ...ports]);
    await expect.poll(datanodes, DEADLINE).toHaveLength(known.length + 1);
    return (await datanodes()).find(({ id }) => !known.includes(id));
  }

  #newDir() {
    return mkdtempSync(join(this.dir, "datanode-"));
  }

  /** The files on the DataNodes' disks that hold a block. */
  replicas(block) {
    const files = readdirSync(this.dir, { recursive: true });
    return files.filter((file) => file.endsWith(`/blk_${block}`)).map((file) => join(this.dir, file));
  }
}
