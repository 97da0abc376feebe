// A combobox that adds a tag, with completions from SuggestTags.

/** @import { Tagging } from "../types" */

import { useState } from "preact/hooks";
import { callRpc } from "../api.js";
import { ErrorNotice } from "../ui/components.js";
import { html } from "../ui/html.js";
import { delay, useResource } from "../ui/resource.js";

const MAX_OPTIONS = 8;
const DEBOUNCE_MILLISECONDS = 80;

/**
 * Enter adds the selected completion or, without one, the text as a free tag.
 * @param {{knownTags: string[], onAdd: (tag: Tagging) => void}} props
 */
export function TagInput({ knownTags, onAdd }) {
  const [text, setText] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [selection, setSelection] = useState(/** @type {Tagging | undefined} */ (undefined));
  const completions = useResource(
    async (signal) => {
      if (!isOpen) return [];
      await delay(DEBOUNCE_MILLISECONDS, signal);
      return fetchCompletions(text, knownTags);
    },
    [text, isOpen],
  );
  const options = isOpen ? (completions.data ?? []) : [];
  const selectedIndex = options.findIndex(
    (option) => option.text === selection?.text && option.attribute === selection.attribute,
  );

  /** @param {string} newText */
  function updateText(newText) {
    setText(newText);
    setOpen(Boolean(newText));
    setSelection(undefined);
  }
  /** @param {Tagging} tag */
  function addTag(tag) {
    if (tag.text) onAdd(tag);
    updateText("");
  }
  /** @param {SubmitEvent} event */
  function submitTag(event) {
    event.preventDefault();
    addTag(options[selectedIndex] ?? { text: text.trim(), attribute: "" });
  }
  /** @param {KeyboardEvent} event */
  function moveSelection(event) {
    if (event.key === "Escape") return setOpen(false);
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    setOpen(true);
    const index = event.key === "ArrowDown" ? selectedIndex + 1 : Math.max(selectedIndex, 0) - 1;
    setSelection(options.at(index % options.length));
  }
  /** @param {{currentTarget: HTMLInputElement}} event */
  const readText = (event) => updateText(event.currentTarget.value);
  // Without its default action, a press leaves the focus in the input.
  const items = options.map(
    (option, index) => html`
      <li id="completion-${index}" role="option" aria-selected=${index === selectedIndex}
        onMouseDown=${(/** @type {Event} */ event) => event.preventDefault()}
        onClick=${() => addTag(option)}>
        <span>${option.text}</span> <span class="muted">${option.attribute}</span>
      </li>`,
  );
  return html`
    <form class="tag-input" onSubmit=${submitTag}>
      <input role="combobox" aria-label="Add a tag" placeholder="Add a tag" autocomplete="off"
        aria-autocomplete="list" aria-controls="completions" aria-expanded=${items.length > 0}
        aria-activedescendant=${selectedIndex < 0 ? null : `completion-${selectedIndex}`}
        value=${text} onInput=${readText} onKeyDown=${moveSelection}
        onClick=${() => setOpen(true)} onBlur=${() => setOpen(false)} />
      <button disabled=${!text.trim()}>Add</button>
      <ul id="completions" role="listbox" aria-label="Completions" hidden=${!items.length}>
        ${items}
      </ul>
    </form>
    ${completions.error && html`<${ErrorNotice} error=${completions.error} />`}`;
}

/** @type {(prefix: string, knownTags: string[]) => Promise<Tagging[]>} */
async function fetchCompletions(prefix, knownTags) {
  const request = { prefix, known_tags: knownTags, top_n: MAX_OPTIONS };
  return (await callRpc("suggest_tags", request)).attributes
    .flatMap(({ name: attribute, tags }) => tags.map((tag) => ({ ...tag, attribute })))
    .sort((a, b) => b.score - a.score)
    .slice(0, MAX_OPTIONS)
    .map(({ name, attribute }) => ({ text: name, attribute }));
}
