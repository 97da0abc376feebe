// The library: a search box, facets, and a page of results. The address holds the whole query.

/** @import { SearchResults } from "../types" */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { callApi, callRpc } from "../api.js";
import { useAttributes } from "../attributes.js";
import { FirstSteps } from "../overview/first_steps.js";
import { EmptyState, Heading, renderResource, SearchBox } from "../ui/components.js";
import { formatCount, formatSongName } from "../ui/format.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { buildUrl, restoreScroll, useQuery } from "../ui/navigation.js";
import { useResource } from "../ui/resource.js";
import { DownloadDialog } from "./download.js";
import { FacetList } from "./facets.js";
import {
  buildLibraryUrl,
  buildSongQuery,
  FILTER_NAMES,
  formatTempoRange,
  getPageNumber,
  PAGE_SIZE,
  toggleFilter,
} from "./query.js";
import { Pagination, ResultTable } from "./results.js";

const DEBOUNCE_MILLISECONDS = 250;
const ORDER_LABELS = {
  relevance: "Best match",
  artist: "Artist, A to Z",
  "-artist": "Artist, Z to A",
  title: "Title, A to Z",
  "-title": "Title, Z to A",
  tempo: "Slowest",
  "-tempo": "Fastest",
  key: "Key, ascending",
  "-key": "Key, descending",
  duration: "Shortest",
  "-duration": "Longest",
};

export function LibraryView() {
  const query = useQuery();
  const songQuery = buildSongQuery(query);
  const [queryKey, order] = [JSON.stringify(songQuery), query.get("order") ?? ""];
  const offset = PAGE_SIZE * (getPageNumber(query) - 1);
  const results = useResource(
    () =>
      callRpc("search_songs", { query: songQuery, order, offset, page_size: PAGE_SIZE, top_n: 1 }),
    [queryKey, order, offset],
  );
  // Facets are a call of their own: results need not wait for them, and paging keeps them.
  const facets = useResource(
    () => callRpc("search_songs", { query: songQuery, page_size: 1, facets: true }),
    [queryKey],
  );
  const attributes = useAttributes();
  useLayoutEffect(restoreScroll, [results.data]);
  const [isFacetListOpen, setFacetListOpen] = useState(false);
  const { scheduleSearch, runSearch } = useTextSearch(query);

  const isUnfiltered = queryKey === JSON.stringify(buildSongQuery(new URLSearchParams()));
  if (isUnfiltered && !results.isLoading && results.data?.total_count === 0) {
    return html`<${Heading} title="Library" /><${FirstSteps} />`;
  }
  const facetToggle = html`
    <button class="facet-toggle" aria-expanded=${isFacetListOpen}
      onClick=${() => setFacetListOpen(!isFacetListOpen)}>Filters</button>`;
  const facetList =
    facets.data?.facets &&
    html`<${FacetList} facets=${facets.data.facets} attributes=${attributes}
      query=${query} />`;
  /** @param {SearchResults} data */
  const renderResults = (data) => html`
    <div class="library ${isFacetListOpen ? "facets-open" : ""}">
      <${Toolbar} query=${query} totalCount=${data.total_count}>${facetToggle}<//>
      <aside class="facets" aria-label="Filters" aria-busy=${facets.isLoading}>
        ${renderResource(facets, () => facetList)}
      </aside>
      <div class="stack" aria-busy=${results.isLoading}>
        ${data.hits.length ? html`<${ResultTable} results=${data} query=${query} />` : NO_RESULTS}
        <${Pagination} totalCount=${data.total_count} query=${query} />
      </div>
    </div>`;
  return html`
    <${Heading} title="Library" />
    <div class="library-search">
      <${SearchBox} label="Search the library" value=${songQuery.text}
        placeholder="warm acoustic guitar, no drums, around 90 bpm"
        onText=${scheduleSearch} onSubmit=${runSearch} />
      <${QuerySummary} query=${query} parsedQuery=${results.data?.parsed_query} />
    </div>
    ${renderResource(results, renderResults, "Searching…")}`;
}

const NO_RESULTS = html`
  <${EmptyState} icon="search" title="No songs match" text="Try fewer words, or remove a filter.">
    <a class="button" href=${buildUrl("library")}>Show all songs</a>
  <//>`;

/**
 * Typing adds one history entry, until the text is submitted or another link is followed.
 * @param {URLSearchParams} query
 */
function useTextSearch(query) {
  const state = useRef({ timer: 0, typedUrl: "" }).current;
  useLayoutEffect(() => {
    const cancelSearch = () => location.hash === state.typedUrl || clearTimeout(state.timer);
    addEventListener("hashchange", cancelSearch);
    return () => {
      removeEventListener("hashchange", cancelSearch);
      clearTimeout(state.timer);
    };
  }, []);
  /** @param {string} text */
  function applyText(text) {
    const method = location.hash === state.typedUrl ? "replace" : "assign";
    location[method](buildLibraryUrl(query, { q: text }));
    state.typedUrl = location.hash;
  }
  return {
    /** @param {string} text */
    scheduleSearch(text) {
      clearTimeout(state.timer);
      state.timer = setTimeout(applyText, DEBOUNCE_MILLISECONDS, text);
    },
    /** @param {string} text */
    runSearch(text) {
      clearTimeout(state.timer);
      applyText(text);
      state.typedUrl = "";
    },
  };
}

/**
 * How the server read the query, and a link that removes each filter.
 * @param {{query: URLSearchParams, parsedQuery: SearchResults["parsed_query"]}} props
 */
function QuerySummary({ query, parsedQuery }) {
  const likeId = query.get("like");
  const reference = useResource(async () => likeId && callApi("song", { song: likeId }), [likeId]);
  /** @type {Record<string, (value: string) => string>} */
  const formatters = {
    not: (tag) => `not ${tag}`,
    bpm: formatTempoRange,
    like: (id) => `like ${reference.data ? formatSongName(reference.data) : id}`,
  };
  const filters = ["like", ...FILTER_NAMES].flatMap((name) =>
    query.getAll(name).map((value) => {
      const label = formatters[name]?.(value) ?? value;
      return html`
        <a class="chip filter" href=${toggleFilter(query, name, value)}
          aria-label="Remove the filter ${label}">${label}<${Icon} name="close" /></a>`;
    }),
  );
  const { conditions = [], ignored_words: ignoredWords = [] } = parsedQuery ?? {};
  /** @type {(label: string, phrases: string[], className: string) => unknown} */
  const renderPhrases = (label, phrases, className) =>
    phrases.length > 0 &&
    html`
      <div class="chips" role="group" aria-label=${label}>
        <span class="muted">${label}</span>
        ${phrases.map((phrase) => html`<span class="chip ${className}">${phrase}</span>`)}
      </div>`;
  return html`
    <div class="query-summary" aria-live="polite">
      ${query.get("q") && renderPhrases("Read as", conditions, "condition")}
      ${renderPhrases("Ignored", ignoredWords, "warning")}
      ${filters.length > 0 && html`<div class="chips"><span class="muted">Filters</span>${filters}</div>`}
    </div>`;
}

/** @param {{query: URLSearchParams, totalCount: number, children: unknown}} props */
function Toolbar({ query, totalCount, children }) {
  const [isDownloading, setDownloading] = useState(false);
  const order = query.get("order") ?? "relevance";
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const selectOrder = (event) =>
    location.assign(buildLibraryUrl(query, { order: event.currentTarget.value }));
  return html`
    <div class="toolbar">
      <p class="count" role="status">${formatCount(totalCount, "song")}</p>
      ${children}
      <select aria-label="Sort by" value=${order} onChange=${selectOrder}>
        ${Object.entries(ORDER_LABELS).map(
          ([value, label]) => html`<option value=${value}>${label}</option>`,
        )}
      </select>
      <button disabled=${!totalCount} onClick=${() => setDownloading(true)}>
        <${Icon} name="download" />Download
      </button>
      ${
        isDownloading &&
        html`<${DownloadDialog} songQuery=${buildSongQuery(query)} order=${order}
          onClose=${() => setDownloading(false)} />`
      }
    </div>`;
}
