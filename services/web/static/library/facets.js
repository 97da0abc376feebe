// The values that would narrow a search, as links.

/** @import { Facets } from "../types" */
/** @typedef {{name: string, value: string, label: string, count: number}} Choice */

import { useState } from "preact/hooks";
import { formatNumber } from "../ui/format.js";
import { html } from "../ui/html.js";
import { formatTempoRange, toggleFilter } from "./query.js";

const COLLAPSED_CHOICE_COUNT = 5;

/** @param {{facets: Facets, attributes: string[], query: URLSearchParams}} props */
export function FacetList({ facets, attributes, query }) {
  /** @type {(name: string, value: string, count: number, label?: string) => Choice} */
  const createChoice = (name, value, count, label = value) => ({ name, value, label, count });
  const tempos = facets.tempos.map(({ bpm: { min, max }, count }) => {
    const range = `${min || ""}:${max || ""}`;
    return createChoice("bpm", range, count, formatTempoRange(range));
  });
  const keys = facets.keys.map(({ key, count }) => createChoice("key", key, count));
  const tagsByAttribute = Map.groupBy(facets.tags, (tag) => tag.attribute);
  const tagSections = [...new Set([...attributes, ...tagsByAttribute.keys()])].map((attribute) => ({
    title: attribute || "other tags",
    choices: (tagsByAttribute.get(attribute) ?? []).map(({ name, count }) =>
      createChoice("tag", name, count),
    ),
  }));
  const sections = tagSections
    .toSpliced(2, 0, { title: "tempo", choices: tempos }, { title: "key", choices: keys })
    .filter(({ choices }) => choices.length);
  if (!sections.length) return html`<p class="muted">No filter applies to these results.</p>`;
  return sections.map(
    (section) => html`<${Facet} key=${section.title} query=${query} ...${section} />`,
  );
}

/** @param {{title: string, choices: Choice[], query: URLSearchParams}} props */
function Facet({ title, choices, query }) {
  const [isExpanded, setExpanded] = useState(false);
  const hiddenCount = choices.length - COLLAPSED_CHOICE_COUNT;
  const commonest = choices.toSorted((a, b) => b.count - a.count).slice(0, COLLAPSED_CHOICE_COUNT);
  const rows = choices
    .filter((choice) => isExpanded || commonest.includes(choice))
    .map(
      ({ name, value, label, count }) => html`
      <li key=${value}>
        <a href=${toggleFilter(query, name, value)} aria-current=${query.has(name, value) || null}>
          <span>${label}</span> <span class="value">${formatNumber(count)}</span>
        </a>
      </li>`,
    );
  const toggle = html`
    <button class="link" aria-expanded=${isExpanded} onClick=${() => setExpanded(!isExpanded)}>
      ${isExpanded ? "Fewer" : `${hiddenCount} more`}
    </button>`;
  return html`
    <div class="facet" role="group" aria-label=${title}>
      <h2>${title}</h2>
      <ul>${rows}</ul>
      ${hiddenCount > 0 && toggle}
    </div>`;
}
