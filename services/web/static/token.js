// The form that asks for a token.

import { useEffect, useRef } from "preact/hooks";
import { getToken } from "./api.js";
import { ErrorNotice, Heading } from "./ui/components.js";
import { html } from "./ui/html.js";

/**
 * `onCancel` is set if the current token is valid, and the form only offers another.
 * @param {{onToken: (token: string) => void, onCancel?: () => void}} props
 */
export function TokenView({ onToken, onCancel }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => input.current?.focus(), []);
  /** @param {SubmitEvent} event */
  const submitToken = (event) => {
    event.preventDefault();
    onToken(input.current?.value.trim() ?? "");
  };
  const lead = onCancel
    ? "Changes need the admin token. It is kept in this tab only."
    : "Enter its read token or its admin token. It is kept in this tab only.";
  const error = !onCancel && getToken() && new Error("That token was not accepted.");
  // The pattern is printable ASCII, as an HTTP header value requires.
  return html`
    <div class="card token">
      <${Heading} title=${onCancel ? "Use another token" : "This server needs a token"}
        lead=${lead} />
      <form class="toolbar" onSubmit=${submitToken}>
        <input ref=${input} type="password" aria-label="Token" autocomplete="off" required
          pattern="[ -~]+" />
        <button class="primary">Continue</button>
        ${onCancel && html`<button type="button" onClick=${onCancel}>Cancel</button>`}
      </form>
      ${error && html`<${ErrorNotice} error=${error} />`}
    </div>`;
}
