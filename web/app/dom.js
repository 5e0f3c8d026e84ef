// Builds elements, and patches the DOM in place, which preserves focus, scroll position and selection. A string always
// becomes a text node: no code here or elsewhere parses markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {{ length: number, [index: number]: Child }} Children */
/**
 * Attributes, of which `false` and `undefined` are left out. `on` holds listeners, `style` holds CSS properties, and
 * `key` tells `render` which element is the same as before.
 * @typedef {{ on?: Record<string, (event: any) => unknown>, style?: Record<string, string | number>,
 *   [name: string]: unknown }} Props
 */
/**
 * @template {string} S
 * @typedef {S extends `${infer T}.${string}` ? ElementOf<T>
 *   : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} ElementOf
 */

/** @type {WeakMap<Element, NonNullable<Props["on"]>>} */
const listeners = new WeakMap();

/**
 * @template {string} S
 * @param {S} selector A tag and its classes, such as `a.button.primary`.
 * @param {...(Props | Child)} contents
 */
export function h(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return /** @type {ElementOf<S>} */ (populate(document.createElement(tag), classes, contents));
}

/**
 * @param {string} selector
 * @param {...(Props | Child)} contents
 */
export function svg(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return populate(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, contents);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string[]} classes
 * @param {(Props | Child)[]} contents
 */
function populate(element, classes, contents) {
  const hasProps = contents[0]?.constructor === Object;
  const {
    on = {},
    style = {},
    key,
    class: extraClass,
    ...attributes
  } = /** @type {Props} */ (hasProps ? contents.shift() : {});
  const className = [...classes, extraClass].filter(Boolean).join(" ");
  for (const [name, value] of Object.entries({ ...attributes, class: className || false, "data-key": key })) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, String(value));
  listen(element, on);
  element.append(...nodes(contents));
  return element;
}

/**
 * @param {Element} element
 * @param {NonNullable<Props["on"]>} on
 */
function listen(element, on) {
  for (const [type, old] of Object.entries(listeners.get(element) ?? {})) element.removeEventListener(type, old);
  for (const [type, listener] of Object.entries(on)) element.addEventListener(type, listener);
  listeners.set(element, on);
}

/** @param {unknown[]} children */
function nodes(children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  return present.map((child) => (child instanceof Node ? child : new Text(String(child))));
}

/**
 * Reconciles the children of `parent` with `children`, which must be newly built. Reuses existing nodes where it can.
 * @param {Element} parent
 * @param {...Child} children
 */
export function render(parent, ...children) {
  const reusable = Map.groupBy([...parent.childNodes].reverse(), reconciliationKey);
  const kept = nodes(children).map((fresh) => {
    const old = reusable.get(reconciliationKey(fresh))?.pop();
    return old ? patch(old, fresh) : fresh;
  });
  for (const unused of [...reusable.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function reconciliationKey(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.classList[0]}` : "";
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Keep a `details` open or closed as the user left it.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    // The Content-Security-Policy allows styles only through the object model.
    else if (name === "style") /** @type {HTMLElement} */ (old).style.cssText = value;
    else old.setAttribute(name, value);
  }
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  if (old instanceof HTMLOptionElement) old.selected = fresh.hasAttribute("selected");
  listen(old, listeners.get(fresh) ?? {});
  render(old, [...fresh.childNodes]);
  return old;
}

/**
 * Like `render`, for a table whose rows come and go. If the focused row goes, the focus passes to the one in its place.
 * @param {Element} parent
 * @param {...Child} children
 */
export function renderRows(parent, ...children) {
  const rows = () => [...parent.querySelectorAll("tbody tr")];
  const focused = document.activeElement;
  const index = rows().findIndex((row) => row.contains(focused));
  render(parent, ...children);
  if (index < 0 || document.activeElement === focused) return;
  // A row that has only moved loses the focus too.
  const heir = focused?.isConnected ? focused : (rows()[index] ?? rows().at(-1))?.querySelector("a");
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * A `keydown` listener with which the arrow keys, Home and End move among the elements that match `selector`.
 * @param {string} selector
 */
export function arrowKeys(selector) {
  return (/** @type {KeyboardEvent} */ event) => {
    const items = [.../** @type {Element} */ (event.currentTarget).querySelectorAll(selector)];
    const at = items.indexOf(/** @type {Element} */ (event.target));
    const moves = {
      ArrowUp: at - 1,
      ArrowLeft: at - 1,
      ArrowDown: at + 1,
      ArrowRight: at + 1,
      Home: 0,
      End: items.length - 1,
    };
    const next = items[moves[/** @type {keyof typeof moves} */ (event.key)]];
    if (at < 0 || event.altKey || event.metaKey || !(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  };
}
