// Components shared by several views.

/** @import { ComponentChildren } from "preact" */
/** @import { Resource } from "./resource.js" */
/** @typedef {{children?: ComponentChildren}} Parent */

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { restoreScroll } from "./navigation.js";

let hasNavigated = false;
addEventListener("hashchange", () => {
  hasNavigated = true;
});

/**
 * A view's heading. It names the document, and takes the focus for screen readers.
 * @param {{title: string, kind?: ComponentChildren, lead?: string} & Parent} props
 */
export function Heading({ title, kind, lead, children }) {
  const heading = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    document.title = `${title} · Timbrel`;
    if (hasNavigated && !document.activeElement?.matches("input[type=search]")) {
      heading.current?.focus({ preventScroll: true });
    }
    restoreScroll();
  }, [title]);
  return html`
    <header class="heading">
      <div>
        ${kind && html`<p class="kind">${kind}</p>`}
        <h1 ref=${heading} tabindex="-1">${title}</h1>
        ${lead && html`<p class="lead"><${Prose} text=${lead} /></p>`}
      </div>
      ${children}
    </header>`;
}

/** @param {{title: string, action?: ComponentChildren} & Parent} props */
export function Card({ title, action, children }) {
  return html`
    <section class="card" aria-label=${title}>
      <header><h2>${title}</h2>${action}</header>
      ${children}
    </section>`;
}

/**
 * Text between backticks, as in the server's error messages, is rendered as code.
 * @param {{text: string}} props
 */
export function Prose({ text }) {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

/** @param {{text: string}} props */
export const Notice = ({ text }) => html`<p class="notice"><${Prose} text=${text} /></p>`;

/** @param {{error: Error, retry?: () => void}} props */
export function ErrorNotice({ error, retry }) {
  return html`
    <div class="notice error">
      <p role="alert"><${Prose} text=${error.message} /></p>
      ${retry && html`<button class="small" onClick=${retry}>Try again</button>`}
    </div>`;
}

/** @param {{error: Error, retry?: () => void}} props */
export function ErrorView(props) {
  return html`<${Heading} title="That did not work" /><${ErrorNotice} ...${props} />`;
}

export function NotFoundView() {
  return html`<${ErrorView} error=${new Error("There is nothing at this address.")} />`;
}

/** @param {{label?: string}} props */
export const Loading = ({ label = "Loading…" }) =>
  html`<p class="loading" role="status">${label}</p>`;

/** @param {{icon: string, title: string, text: string} & Parent} props */
export function EmptyState({ icon, title, text, children }) {
  return html`
    <div class="card empty">
      <${Icon} name=${icon} />
      <h2>${title}</h2>
      <p><${Prose} text=${text} /></p>
      ${children}
    </div>`;
}

/**
 * Returns the resource's error, its loading state until it first has data, or `render(data)`.
 * @template Data
 * @param {Resource<Data>} resource
 * @param {(data: Data) => ComponentChildren} render
 * @param {string} [label]
 */
export function renderResource({ data, error, reload }, render, label) {
  if (error) return html`<${ErrorNotice} error=${error} retry=${reload} />`;
  return data === undefined ? html`<${Loading} label=${label} />` : render(data);
}

/** @param {{fraction: number}} props */
export const Bar = ({ fraction }) =>
  html`<span class="bar" style=${{ "--fraction": fraction }} aria-hidden="true" />`;

/** @param {{label: string, value: string, description?: string}} props */
export const Statistic = ({ label, value, description }) =>
  html`<div><dt>${label}</dt><dd><strong>${value}</strong>${description}</dd></div>`;

/**
 * A `value` that only echoes earlier typing is ignored, so that it loses no later keystroke.
 * @param {{label: string, placeholder: string, value: string,
 *   onText: (text: string) => void, onSubmit: (text: string) => void}} props
 */
export function SearchBox({ label, placeholder, value, onText, onSubmit }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const typedValues = useRef(new Set());
  useLayoutEffect(() => {
    if (input.current && !typedValues.current.has(value)) input.current.value = value;
    if (input.current?.value === value) typedValues.current.clear();
  }, [value]);
  const getText = () => input.current?.value ?? "";
  const reportText = () => {
    typedValues.current.add(getText());
    onText(getText());
  };
  /** @param {SubmitEvent} event */
  const submitText = (event) => {
    event.preventDefault();
    onSubmit(getText());
  };
  return html`
    <form class="search-box" role="search" onSubmit=${submitText}>
      <${Icon} name="search" />
      <input ref=${input} type="search" aria-label=${label} placeholder=${placeholder}
        aria-keyshortcuts="/" autocomplete="off" onInput=${reportText} />
    </form>`;
}

/**
 * @param {{label: string, isPrimary?: boolean, isMultiple?: boolean, isDisabled?: boolean,
 *   onFiles: (files: File[]) => void}} props
 */
export function FileButton({ label, isPrimary, isMultiple, isDisabled, onFiles }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const reportFiles = () => {
    if (!input.current?.files?.length) return;
    onFiles([...input.current.files]);
    input.current.value = "";
  };
  return html`
    <button class=${isPrimary ? "primary" : null} disabled=${isDisabled}
      onClick=${() => input.current?.click()}>
      <${Icon} name="upload" />${label}
    </button>
    <input ref=${input} type="file" hidden multiple=${isMultiple} onChange=${reportFiles} />`;
}

/** @param {{title: string, onClose: () => void} & Parent} props */
export function Dialog({ title, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      ${children}
    </dialog>`;
}
