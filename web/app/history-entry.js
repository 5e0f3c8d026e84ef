// Values that belong to one entry of the tab's history, and are there again after Back, Forward or a reload.

import { storageIfAllowed } from "./storage.js";

/** Browsers keep this many entries of a tab's history. */
const MAX_ENTRIES = 50;

/** @returns {string} What tells the current entry from the others, even from those with the same URL. */
export function entryKey() {
  if (!history.state?.key) history.replaceState({ key: Math.random().toString(36) }, "");
  return history.state.key;
}

/**
 * @template T
 * @typedef {{ get: (key: string) => T | undefined, set: (key: string, value?: T) => void }} EntryStore
 */

/**
 * @param {string} name
 * @returns {EntryStore<any>} Setting no value removes it.
 */
export function entryStore(name) {
  const storage = storageIfAllowed("sessionStorage");
  const values = new Map(JSON.parse(storage?.getItem(name) ?? "[]"));
  return {
    get: (key) => values.get(key),
    set(key, value) {
      values.delete(key);
      if (value !== undefined) values.set(key, value);
      if (values.size > MAX_ENTRIES) values.delete(values.keys().next().value);
      storage?.setItem(name, JSON.stringify([...values]));
    },
  };
}
