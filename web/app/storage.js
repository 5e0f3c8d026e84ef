// Access to localStorage, which the browser may forbid.

export function storageIfAllowed() {
  try {
    return localStorage;
  } catch {
    // The browser blocks site data.
    return undefined;
  }
}
