// The sign-in form, which replaces every view until the cluster accepts a token.

import { field } from "../widgets/dialog.js";
import { notice, withCode } from "../widgets/states.js";
import { ApiError, tryToken } from "./api.js";
import { canKeepToken, switchToken, token } from "./credentials.js";
import { h, render } from "./dom.js";
import { setTitle } from "./router.js";

/** @param {ApiError} error The 401 that led here. */
export function showSignIn(error) {
  const box = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[\\w.\\-]+\\s*" });
  const notices = h("div");
  const showError = (/** @type {string} */ text) => render(notices, notice("bad", withCode(text)));

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    const outcome = await tryToken(box.value.trim()).catch(ApiError.caught);
    if (outcome instanceof ApiError) showError(outcome.message);
    else switchToken(box.value.trim());
  }

  if (!canKeepToken) showError("This browser must let the page keep data, or it cannot stay signed in.");
  else if (token()) showError(error.message);
  const form = h(
    "form.card.stack.sign-in",
    { on: { submit } },
    h("img", { src: "/ui/logo.svg", alt: "" }),
    h("h1", "Sign in to dfs"),
    field("Token", box, "Whoever runs this cluster makes one for you with “dfs token create”."),
    notices,
    h("button.button.primary", "Sign in"),
  );
  setTitle("Sign in");
  document.body.replaceChildren(h("main", form));
  box.focus();
}
