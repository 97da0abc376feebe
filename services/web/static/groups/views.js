// The overview of all groups, and the detail view of one group.

/** @import { Member, MemberKind } from "../types" */
/** @import { Listing } from "./listing.js" */

import { Card, ErrorView, Heading, Statistic } from "../ui/components.js";
import { formatCount, formatPercent } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";
import { EdgeSummary, GroupLink, MemberLink } from "./components.js";
import { Graph } from "./graph.js";
import { isIncident, KIND_TITLES, KINDS } from "./listing.js";

const PREVIEW_TAG_COUNT = 8;

/** @param {{listing: Listing}} props */
export function GroupsView({ listing }) {
  const lead = "Each is a topic: listeners who put the same tags on the same songs.";
  const previews = listing.groups.map(
    (group) => html`
      <article class="card" style=${{ "--hue": group.hue }}>
        <h2><${GroupLink} listing=${listing} group=${group} /></h2>
        <${Cloud} kind="tag" members=${group.tags.slice(0, PREVIEW_TAG_COUNT)} />
        <p class="muted">
          Weight ${formatPercent(group.weight)} · Stability ${formatPercent(group.stability)}
        </p>
      </article>`,
  );
  return html`
    <${Heading} title=${formatCount(listing.groups.length, "group")} lead=${listing.note || lead} />
    <${Graph} listing=${listing} />
    <div class="cards previews">${previews}</div>`;
}

/** @param {{listing: Listing, query: URLSearchParams}} props */
export function GroupView({ listing, query }) {
  const group = listing.byId.get(Number(query.get("id")));
  if (!group) {
    const error = new Error("There is no such group. The groups may have been built again.");
    return html`<${ErrorView} error=${error} />`;
  }
  const clouds = KINDS.map((kind) => {
    const members = group[`${kind}s`];
    const content = members.length
      ? html`<${Cloud} kind=${kind} members=${members} />`
      : html`<p class="muted">The data names no ${kind}s for this group.</p>`;
    return html`<${Card} title=${KIND_TITLES[kind]}>${content}<//>`;
  });
  const relatedCards = listing.edges
    .filter((edge) => isIncident(edge, group))
    .map(
      (edge) => html`
        <div class="card">
          <${EdgeSummary} listing=${listing} edge=${edge} omittedId=${group.id} />
        </div>`,
    );
  const breadcrumb = html`
    <a href=${buildUrl("groups")}>Groups</a> / ${group.id} of ${listing.groups.length}`;
  return html`
    <${Heading} kind=${breadcrumb} title=${group.name} />
    <dl class="statistics">
      <${Statistic} label="Weight" value=${formatPercent(group.weight)}
        description="its share of all groups' strength" />
      <${Statistic} label="Stability" value=${formatPercent(group.stability)}
        description="how well it survives losing up to half of the data" />
    </dl>
    <div class="clouds" style=${{ "--hue": group.hue }}>${clouds}</div>
    ${
      relatedCards.length > 0 &&
      html`
        <h2 class="divider">Related groups, and what they share</h2>
        <div class="cards">${relatedCards}</div>`
    }`;
}

/** @param {{kind: MemberKind, members: Member[]}} props */
function Cloud({ kind, members }) {
  const items = members.map(
    ({ name, label, weight }) => html`
      <li>
        <${MemberLink} kind=${kind} name=${name} label=${label} style=${{ "--weight": weight }}
          title="Weight ${weight.toFixed(2)}" />
      </li>`,
  );
  return html`<ul class="cloud ${kind}">${items}</ul>`;
}
