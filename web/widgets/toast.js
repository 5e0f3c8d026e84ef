// Toasts: short messages in a corner, which outlive the view that raised them.

import { h } from "../app/dom.js";
import { iconButton } from "./basics.js";
import { icon } from "./icons.js";
import { withCode } from "./states.js";

const SHOWN_MILLIS = 10_000;
const MAX_SHOWN = 4;
const ICONS = /** @type {const} */ ({ good: "check", bad: "warning", busy: "info" });

export const toasts = h("div.toasts", { "aria-live": "polite" });

/** @typedef {{ text: string, act: () => unknown }} Action */

/**
 * Only a good toast goes by itself. Returns a function that dismisses it.
 * @param {"good" | "bad" | "busy"} tone
 * @param {string | string[]} text One line, or a summary and its details.
 * @param {...(Action | false)} actions
 */
export function toast(tone, text, ...actions) {
  /** @type {() => void} */
  const dismiss = () => element.remove();
  /** @param {Action} action */
  function actionButton(action) {
    const click = () => {
      dismiss();
      action.act();
    };
    return h("button.button.small", { on: { click } }, action.text);
  }
  const [summary, ...details] = [text].flat();
  const element = h(
    `div.toast.${tone}`,
    icon(ICONS[tone]),
    h(
      "div.toast-body",
      h(
        "p",
        withCode(summary),
        details.map((line) => h("small", withCode(line))),
      ),
      h("div.actions", actions.filter((action) => !!action).map(actionButton)),
    ),
    iconButton("close", "Dismiss", dismiss),
  );
  toasts.append(element);
  if (toasts.children.length > MAX_SHOWN) toasts.firstChild?.remove();
  if (tone === "good") setTimeout(dismiss, SHOWN_MILLIS);
  return dismiss;
}
