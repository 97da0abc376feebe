// One page of a search's results.

/** @import { Hit, SearchResults } from "../types" */

import { PlayButton, SongLink } from "../player/button.js";
import { formatDuration, formatNumber, formatSongName } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl } from "../ui/navigation.js";
import { buildLibraryUrl, getPageNumber, PAGE_SIZE } from "./query.js";

const MAX_LISTED_TAGS = 4;
// The least score of a suggested tag that is listed beside a song's own.
const MIN_LISTED_SCORE = 0.3;
const COLUMNS = [
  { label: "Song", order: "title" },
  { label: "Tags" },
  { label: "BPM", order: "tempo" },
  { label: "Key", order: "key" },
  { label: "Length", order: "duration" },
];

/** @param {{results: SearchResults, query: URLSearchParams}} props */
export function ResultTable({ results, query }) {
  const currentOrder = query.get("order");
  const headings = COLUMNS.map(({ label, order }) => {
    if (!order) return html`<th scope="col">${label}</th>`;
    const isAscending = currentOrder === order;
    const direction = isAscending ? "ascending" : currentOrder === `-${order}` && "descending";
    const url = buildLibraryUrl(query, { order: isAscending ? `-${order}` : order });
    return html`<th scope="col" aria-sort=${direction || null}><a href=${url}>${label}</a></th>`;
  });
  return html`
    <table class="songs" aria-label="Songs">
      <thead>
        <tr>${headings}<th scope="col"><span class="visually-hidden">Actions</span></th></tr>
      </thead>
      <tbody>${results.hits.map((hit) => html`<${ResultRow} key=${hit.id} hit=${hit} />`)}</tbody>
    </table>`;
}

/** @param {{hit: Hit}} props */
function ResultRow({ hit }) {
  const { bpm, key, duration_seconds: seconds } = hit.descriptors ?? {};
  const ownNames = new Map(hit.tags.map(({ text }) => [text.toLowerCase(), text]));
  const suggestions = hit.attributes
    .flatMap((attribute) => attribute.tags)
    .filter(({ name, score }) => score >= MIN_LISTED_SCORE && !ownNames.has(name.toLowerCase()));
  const chips = [
    ...ownNames.values().map((name) => html`<li class="chip">${name}</li>`),
    ...suggestions.map(
      ({ name, score }) => html`
        <li class="chip suggested" title="Suggested: ${score.toFixed(2)}">
          ${name}<span class="visually-hidden"> (suggested)</span>
        </li>`,
    ),
  ];
  return html`
    <tr>
      <td><div class="song"><${PlayButton} song=${hit} /><${SongLink} song=${hit} /></div></td>
      <td>
        <ul class="chips">
          ${hit.partial && html`<li class="chip warning">partial match</li>`}
          ${chips.slice(0, MAX_LISTED_TAGS - Number(hit.partial))}
        </ul>
      </td>
      <td class="value tempo">${bpm ? Math.round(bpm) : ""}</td>
      <td class="value">${key}</td>
      <td class="value">${seconds ? formatDuration(seconds) : ""}</td>
      <td>
        <a class="icon-button" href=${buildUrl("library", { like: hit.id })} title="More like this"
          aria-label="More like ${formatSongName(hit)}"><${Icon} name="similar" /></a>
      </td>
    </tr>`;
}

/** @param {{totalCount: number, query: URLSearchParams}} props */
export function Pagination({ totalCount, query }) {
  const [page, pageCount] = [getPageNumber(query), Math.ceil(totalCount / PAGE_SIZE)];
  if (pageCount < 2 && page < 2) return null;
  /** @type {(label: string, target: number) => unknown} */
  const renderLink = (label, target) =>
    target >= 1 && target <= pageCount
      ? html`<a class="button" href=${buildLibraryUrl(query, { page: String(target) })}>${label}</a>`
      : html`<button disabled>${label}</button>`;
  return html`
    <nav class="pagination" aria-label="Pages">
      ${renderLink("Previous", Math.min(page - 1, pageCount))}
      <span class="value">Page ${formatNumber(page)} of ${formatNumber(pageCount)}</span>
      ${renderLink("Next", page + 1)}
    </nav>`;
}
