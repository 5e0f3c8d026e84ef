// Every HTTP call that the pages make. All go to the NameNode that served them.

import { authorization } from "./credentials.js";

/** @import * as T from "./types.js" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Parameters */

export class ApiError extends Error {
  /**
   * @param {number} status 0 if nothing answered.
   * @param {any} [body] An error of `/api/v1`, or of WebHDFS.
   */
  constructor(status, body) {
    const fallback = status ? `The server answered with status ${status}.` : "The NameNode does not answer.";
    super(body?.message ?? body?.RemoteException?.message ?? fallback);
    this.status = status;
    this.isOffline = status === 0;
    /** @type {string | undefined} Such as `not_found`. */
    this.kind = typeof body?.error === "object" ? Object.keys(body.error)[0] : body?.error;
  }

  /**
   * For `catch`: returns an API error as a value, and rethrows anything else, which is a bug.
   * @param {unknown} error
   */
  static caught(error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}

const unauthorizedController = new AbortController();

/** Aborts on the first 401, when the token is missing or rejected. Its reason is that error. */
export const unauthorized = unauthorizedController.signal;

/** @type {(status: number, body: unknown) => ApiError} */
function toApiError(status, body) {
  const error = new ApiError(status, body);
  if (status === 401) unauthorizedController.abort(error);
  return error;
}

/** How far the cluster's clock is ahead of the browser's, in milliseconds. */
let clockSkew = 0;

/** The time by the cluster's clock, to compare with the times in its reports. */
export const now = () => Date.now() + clockSkew;

/** @param {Response} response */
function updateClockSkew(response) {
  // The `Date` header has a resolution of one second, and is delayed by the network.
  const TOLERANCE_MILLIS = 3000;
  const ahead = Date.parse(response.headers.get("date") ?? "") + 500 - Date.now();
  clockSkew = Math.abs(ahead) > TOLERANCE_MILLIS ? ahead : 0;
}

/**
 * @param {string} route
 * @param {Parameters} parameters
 */
function url(route, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return `${route}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @returns {never} */
function throwOffline() {
  throw new ApiError(0);
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Parameters} [parameters]
 * @param {string} [body]
 */
async function send(method, route, parameters = {}, body, headers = authorization()) {
  const response = await fetch(url(route, parameters), { method, headers, body, cache: "no-store" }).catch(
    throwOffline,
  );
  updateClockSkew(response);
  if (!response.ok) throw toApiError(response.status, await response.json().catch(() => undefined));
  return response;
}

/** @type {(method: string, route: string, parameters?: Parameters, body?: string) => Promise<any>} */
const json = async (...request) => (await send(...request)).json().catch(throwOffline);

/** @type {T.Session | undefined} */
let cachedSession;

/** @returns {Promise<T.Session>} */
export const session = async () => (cachedSession ??= await json("GET", "/api/v1/session"));

/** @param {string} token */
export const tryToken = (token) => send("GET", "/api/v1/session", {}, undefined, authorization(token));

/** Names our user: without authentication, WebHDFS and the scheduler would each use their own default. */
const asUser = async () => ({ "user.name": (await session()).user });

/** @type {(path: string, parameters: Parameters) => Promise<unknown>} */
const webHdfsPut = async (path, parameters) =>
  send("PUT", `/webhdfs/v1${path.split("/").map(encodeURIComponent).join("/")}`, {
    ...parameters,
    ...(await asUser()),
  });

/** @type {() => Promise<T.Cluster>} */
export const cluster = () => json("GET", "/api/v1/cluster");

/** @type {() => Promise<T.Worker[]>} */
export const workers = () => json("GET", "/api/v1/workers");

/** @type {(path: string, selection: Parameters) => Promise<T.Page>} */
export const page = (path, selection) => json("GET", "/api/v1/files", { path, ...selection });

/** @type {(path: string, offset: number, limit: number) => Promise<T.BlockMap>} */
export const blockMap = (path, offset, limit) => json("GET", "/api/v1/files/blocks", { path, offset, limit });

/** @type {(path: string, source: Parameters) => Promise<T.Preview>} */
export const preview = async (path, source) => json("GET", "/api/v1/preview", { path, ...source, ...(await asUser()) });

/** @type {(path: string, length: number) => Promise<ArrayBuffer>} */
export const head = async (path, length) =>
  (await send("GET", "/api/v1/files/content", { path, length })).arrayBuffer().catch(throwOffline);

/** @param {string} path */
export const downloadUrl = (path) => url("/api/v1/files/content", { path });

/** @param {string} path */
export const mkdir = (path) => webHdfsPut(path, { op: "MKDIRS" });

/** @type {(path: string, destination: string) => Promise<unknown>} */
export const rename = (path, destination) => webHdfsPut(path, { op: "RENAME", destination, renameoptions: "NONE" });

/** @type {(path: string, skipTrash: boolean) => Promise<{ trashed: string | null }>} */
export const remove = (path, skipTrash) =>
  json("DELETE", "/api/v1/files", { path, recursive: true, skip_trash: skipTrash });

/**
 * Uses XMLHttpRequest because, unlike `fetch`, it reports upload progress.
 * @param {string} path
 * @param {Blob} file
 * @param {Parameters} options
 * @param {(bytes: number) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function upload(path, file, options, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url("/api/v1/files/content", { path, ...options }));
    for (const [name, value] of Object.entries(authorization())) request.setRequestHeader(name, value);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onloadend = () =>
      request.status === 201 ? resolve() : reject(toApiError(request.status, request.response));
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

/** @type {(id: string, rest?: string) => string} */
const jobRoute = (id, rest = "") => `/api/v1/jobs/${encodeURIComponent(id)}${rest}`;

/** @type {(limit: number) => Promise<T.Job[]>} */
export const jobs = (limit) => json("GET", "/api/v1/jobs", { limit });

/** @type {(id: string, wait?: string) => Promise<T.Job>} */
export const job = (id, wait) => json("GET", jobRoute(id), { wait });

/** @type {(id: string) => Promise<T.Attempt[]>} */
export const attempts = (id) => json("GET", jobRoute(id, "/attempts"));

/** @type {(id: string, attempt: T.Attempt) => Promise<{ text: string }>} */
export const log = async (id, { stage, task, attempt }) =>
  json("GET", jobRoute(id, `/logs/${stage}/${task}/${attempt}`), await asUser());

/** @type {(id: string) => Promise<object>} */
export const specOf = async (id) => json("GET", jobRoute(id, "/spec"), await asUser());

/** @type {(id: string) => Promise<T.Job>} */
export const kill = (id) => json("DELETE", jobRoute(id));

/** @type {(spec: string) => Promise<T.Job>} */
export const submit = async (spec) => json("POST", "/api/v1/jobs", await asUser(), spec);

/** @type {(spec: string) => Promise<T.Explanation>} */
export const explain = async (spec) => json("POST", "/api/v1/jobs/explain", await asUser(), spec);

/** @type {() => Promise<T.Example[]>} */
export const examples = () => json("GET", "/api/v1/examples");

/** @type {(name: string) => Promise<T.Example>} */
export const installExample = (name) => json("POST", `/api/v1/examples/${encodeURIComponent(name)}`);
