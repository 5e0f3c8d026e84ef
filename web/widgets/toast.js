// Toasts: short messages in a corner, which outlive the view that raised them.

import { h } from "../app/dom.js";
import { iconButton } from "./basics.js";
import { icon } from "./icons.js";
import { withCode } from "./states.js";

const SHOWN_MILLIS = 10_000;
const MAX_SHOWN = 4;

export const toasts = h("div.toasts", { "aria-live": "polite" });

/**
 * An error toast stays until it is dismissed.
 * @param {"good" | "bad"} tone
 * @param {string} text
 * @param {{ text: string, act: () => unknown }} [action]
 */
export function toast(tone, text, action) {
  /** @type {() => void} */
  const dismiss = () => element.remove();
  const click = () => {
    dismiss();
    action?.act();
  };
  const element = h(
    `div.toast.${tone}`,
    icon(tone === "good" ? "check" : "warning"),
    h("p", withCode(text)),
    action && h("button.button.small", { on: { click } }, action.text),
    iconButton("close", "Dismiss", dismiss),
  );
  toasts.append(element);
  if (toasts.children.length > MAX_SHOWN) toasts.firstChild?.remove();
  if (tone === "good") setTimeout(dismiss, SHOWN_MILLIS);
}
