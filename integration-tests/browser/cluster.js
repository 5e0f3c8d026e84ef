// A real cluster on free ports, in a temporary directory, with fault injection.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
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
  #paused = new Set();
  #environment = { ...ENVIRONMENT };

  /** Runs `use` on a cluster that `dfs up` starts with these flags, and stops it whatever happens. */
  static async with(flags, use, { secured = false, tls = false } = {}) {
    const cluster = new Cluster();
    try {
      if (secured) await cluster.#secure();
      if (tls) await cluster.#certify();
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

  /** From here on the cluster speaks only TLS, with a certificate from an authority of its own. */
  async #certify() {
    const create = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    const openssl = (words) => promisify(execFile)("openssl", `${create} ${words}`.split(" "), { cwd: this.dir });
    await openssl("-subj /CN=authority -keyout ca.key -out ca.pem");
    await openssl(
      "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key " +
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    for (const name of ["cert", "key", "ca"]) {
      this.#environment[`DFS_TLS_${name.toUpperCase()}`] = join(this.dir, `${name}.pem`);
    }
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
    const { namenode, processes } = JSON.parse(readFileSync(manifest, "utf8"));
    this.#processes = processes;
    this.namenodes = namenode.split(",");
    // The browser is given a follower, if there is one, so that it outlives the leader.
    const leader = this.namenodes.length > 1 && (await this.leader());
    this.url = this.namenodes.find((_, index) => `namenode-${index}` !== leader);
  }

  /** The name of the leading NameNode's process. */
  async leader() {
    const row = (await this.dfs("admin", "namenodes")).split("\n").find((line) => /\bleader\b/.test(line));
    return `namenode-${this.namenodes.findIndex((url) => row.includes(new URL(url).host))}`;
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
    for (const name of this.#paused) this.resume(name);
    for (const { child } of this.#children) child.kill();
    await Promise.allSettled(this.#children.map(({ ended }) => ended));
    rmSync(this.dir, { recursive: true });
  }

  log() {
    return readFileSync(join(this.dir, "log"), "utf8");
  }

  /** Returns the command's standard output, and throws unless it succeeds. */
  dfs(...words) {
    return this.#run([...words, "--namenode", this.namenodes.join(",")]);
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
    return this.finished(await this.submit(spec));
  }

  async finished(job) {
    while (job.state === "running") job = await this.api(`jobs/${job.id}?wait=30s`);
    return job;
  }

  /** `name` is as in `cluster.json`, such as `datanode-0`. */
  kill(name) {
    process.kill(this.#process(name).pid, "SIGKILL");
  }

  /** The process keeps accepting connections, and answers none. */
  pause(name) {
    this.#paused.add(name);
    process.kill(this.#process(name).pid, "SIGSTOP");
  }

  resume(name) {
    this.#paused.delete(name);
    process.kill(this.#process(name).pid, "SIGCONT");
  }

  /** A shell command that ends once `release(name)` is called, or the cluster has gone. */
  gate(name) {
    return `until [ -e ${join(this.dir, name)} ] || [ ! -d ${this.dir} ]; do sleep 0.1; done`;
  }

  release(name) {
    this.localFile(name, "");
  }

  /** Writes a file on this machine, and returns its path. */
  localFile(name, contents) {
    const path = join(this.dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, contents);
    return path;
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
