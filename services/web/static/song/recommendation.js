// Renders a recommendation: tags by attribute, and the songs and groups behind them.

/** @import { ComponentChildren } from "preact" */
/** @import { Listing } from "../groups/listing.js" */
/** @import { Attribute, Descriptors, Neighbour, Recommendation } from "../types" */
/** @typedef {(attribute: string, tag: string) => ComponentChildren} ControlRenderer */

import { MemberLink, Memberships } from "../groups/components.js";
import { serverSource } from "../groups/server_source.js";
import { NeighbourList } from "../player/button.js";
import { Bar, Card, Notice, Prose, Statistic } from "../ui/components.js";
import { formatDuration, formatSongName } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";

const MAX_GROUPS = 5;
/** @type {Record<string, string>} */
const SOURCE_DESCRIPTIONS = {
  catalogue: "Learned from your songs",
  pretrained: "Came with the encoder",
};
/** @type {Record<string, string>} */
const DESCRIPTOR_SOURCES = { file: "from the file", table: "from a table", person: "set by hand" };

/**
 * Calls `recommend` with the parameters that the views need. Tags do not need the groups service.
 * @param {(parameters: Record<string, string>) => Promise<Recommendation>} recommend
 */
export async function fetchRecommendation(recommend) {
  const listing = await serverSource.getListing().catch(() => null);
  const recommendation = await recommend({ similar: "", ...(listing && { groups: "" }) });
  const evidence = recommendation.evidence.toSorted((a, b) => b.similarity - a.similarity);
  return { ...recommendation, evidence, listing };
}
/** @typedef {Awaited<ReturnType<typeof fetchRecommendation>>} Result */

/** @param {{result: Result, renderControls?: ControlRenderer}} props */
export function Suggestions({ result, renderControls }) {
  const { model, attributes, evidence, listing, warnings = [] } = result;
  const cards = attributes
    .filter(({ tags }) => tags.length)
    .map(
      (attribute) => html`
        <${AttributeCard} attribute=${attribute} evidence=${evidence} listing=${listing}
          renderControls=${renderControls} />`,
    );
  const emptyAttributes = attributes.filter(({ tags }) => !tags.length).map(({ name }) => name);
  const notes = [
    evidence.length && "The numbers beside a tag are similar songs that have it.",
    emptyAttributes.length && `Nothing to suggest for ${emptyAttributes.join(", ")}.`,
    model === "pretrained" ? "Run `timbrel train` to learn your own tags." : `Model ${model}.`,
  ];
  return html`
    ${warnings.map((warning) => html`<${Notice} text=${warning} />`)}
    <div class="cards suggestions">${cards}</div>
    <p class="muted"><${Prose} text=${notes.filter(Boolean).join(" ")} /></p>`;
}

/** @param {{result: Result}} props */
export function RelatedSongs({ result: { similar = [], evidence, groups = [], listing } }) {
  const cards = [
    similar.length > 0 &&
      html`<${Card} title="Similar songs"><${NeighbourList} songs=${similar} /><//>`,
    evidence.length > 0 &&
      html`<${Card} title="Evidence songs"><${NeighbourList} songs=${evidence} isNumbered /><//>`,
    groups.length > 0 &&
      html`
        <${Card} title="Its neighbours' groups">
          <${Memberships} listing=${listing} memberships=${groups.slice(0, MAX_GROUPS)} />
        <//>`,
  ].filter(Boolean);
  return cards.length > 0 && html`<aside class="stack" aria-label="Related songs">${cards}</aside>`;
}

/** @param {{descriptors?: Descriptors}} props */
export function DescriptorList({ descriptors = {} }) {
  const { bpm, key, duration_seconds: seconds } = descriptors;
  /** @param {"bpm" | "key"} name */
  const describeSource = (name) =>
    DESCRIPTOR_SOURCES[descriptors[`${name}_source`] ?? ""] ??
    `estimate, confidence ${descriptors[`${name}_confidence`]?.toFixed(2)}`;
  const entries = [
    bpm && { label: "Tempo", value: `${Math.round(bpm)} bpm`, description: describeSource("bpm") },
    key && { label: "Key", value: key, description: describeSource("key") },
    seconds && { label: "Length", value: formatDuration(seconds) },
  ].filter(Boolean);
  const statistics = entries.map((entry) => html`<${Statistic} ...${entry} />`);
  return entries.length > 0 && html`<dl class="statistics">${statistics}</dl>`;
}

/**
 * @param {{attribute: Attribute, evidence: Neighbour[], listing: Listing | null,
 *   renderControls?: ControlRenderer}} props
 */
function AttributeCard({ attribute: { name, tags }, evidence, listing, renderControls }) {
  const rows = tags.map((tag) => {
    const link = listing
      ? html`<${MemberLink} kind="tag" name=${tag.name} />`
      : html`<a href=${buildUrl("library", { tag: tag.name })}>${tag.name}</a>`;
    return html`
      <li key=${tag.name} class=${tag.source}>
        <div class="score">
          ${link}
          <span class="citations">${tag.evidence.map((id) => renderCitation(id, evidence))}</span>
          <span class="value">${tag.score.toFixed(2)}</span>
          <${Bar} fraction=${tag.score} />
        </div>
        ${renderControls?.(name, tag.name)}
      </li>`;
  });
  const badges = [...new Set(tags.map((tag) => tag.source))].map(
    (source) =>
      html`<span class="source ${source}" title=${SOURCE_DESCRIPTIONS[source]}>${source}</span>`,
  );
  return html`<${Card} title=${name} action=${badges}><ul class="tag-scores">${rows}</ul><//>`;
}

/** @type {(id: string, evidence: Neighbour[]) => unknown} */
function renderCitation(id, evidence) {
  const index = evidence.findIndex((song) => song.id === id);
  const name = formatSongName(evidence[index]);
  return html`
    <a class="number" href=${buildUrl("song", { id })} title=${name}
      aria-label="Evidence ${index + 1}: ${name}">${index + 1}</a>`;
}
