// Hash routing. A view's state is all in the URL, after the `#`, so that links can be shared and Back works. Following
// a link only reads: nothing is changed or run without a click.

/**
 * Renders into `root` until `signal` aborts. Returns a function to call when only the query has changed.
 * @typedef {(root: HTMLElement, signal: AbortSignal) => () => void} View
 */
/** @typedef {Record<string, string | number | false | null | undefined>} Query */

export function currentRoute() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { names: path.split("/").filter(Boolean).map(decoded), query: new URLSearchParams(query) };
}

/** @param {string} name */
function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    // The URL was typed by hand, and has a bare `%`.
    return name;
  }
}

/**
 * @param {string} path
 * @param {Query} query Empty values are left out.
 */
export function link(path, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
  const search = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)])).toString();
  return `#${path.split("/").map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/**
 * @param {string} path A path in the cluster.
 * @param {Query} [query]
 */
export const fileLink = (path, query) => link(path === "/" ? "/files" : `/files${path}`, query);

/**
 * This view, with some of its query changed.
 * @param {Query} changes
 */
export function linkWith(changes) {
  const { names, query } = currentRoute();
  return link(`/${names.join("/")}`, { ...Object.fromEntries(query), ...changes });
}

/**
 * A whole number from the query, if it holds one under this name.
 * @param {string} name
 */
export function numberInQuery(name) {
  const text = currentRoute().query.get(name) ?? "";
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

/** @param {string} target */
export function navigate(target, { replace = false } = {}) {
  if (replace) location.replace(target);
  else location.assign(target);
}

/** @type {(listener: () => void, signal?: AbortSignal) => void} */
export const onNavigation = (listener, signal) => addEventListener("hashchange", listener, { signal });

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · dfs`;
}
