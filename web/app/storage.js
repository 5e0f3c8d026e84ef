// Access to the browser's storage, which it may forbid.

/** @param {"localStorage" | "sessionStorage"} name */
export function storageIfAllowed(name = "localStorage") {
  try {
    return window[name];
  } catch {
    // The browser blocks site data.
    return undefined;
  }
}
