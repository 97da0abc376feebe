// Components shared by the group views and a song's view.

/** @import { Edge, MemberKind, Membership } from "../types" */
/** @import { Listing } from "./listing.js" */

import { Bar } from "../ui/components.js";
import { formatPercent } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";
import { getLabel, KIND_TITLES } from "./listing.js";

/** @param {{listing?: Listing | null, group: Membership}} props */
export function GroupLink({ listing, group: { id, name } }) {
  return html`
    <a class="group-link" href=${buildUrl("group", { id: String(id) })}
      style=${{ "--hue": listing?.byId.get(id)?.hue }}>${name}</a>`;
}

/** @param {{kind: MemberKind, name: string, label?: string}} props */
export function MemberLink({ kind, name, label, ...attributes }) {
  return html`<a href=${buildUrl("member", { kind, name })} ...${attributes}>${label || name}</a>`;
}

/** @param {{listing?: Listing | null, memberships: Membership[]}} props */
export function Memberships({ listing, memberships }) {
  const rows = memberships.map(
    (membership) => html`
      <li>
        <${GroupLink} listing=${listing} group=${membership} />
        <span class="value">${formatPercent(membership.weight)}</span>
        <${Bar} fraction=${membership.weight} />
      </li>`,
  );
  return html`<ul class="scores">${rows}</ul>`;
}

/**
 * What two groups share. The group `omittedId` is not named.
 * @param {{listing: Listing, edge: Edge, omittedId?: number}} props
 */
export function EdgeSummary({ listing, edge, omittedId }) {
  const kinds = /** @type {const} */ (["tag", "artist", "song"]);
  const rows = kinds
    .filter((kind) => edge[`${kind}s`].length)
    .map((kind) => {
      const items = edge[`${kind}s`].map(
        (name) => html`
          <li><${MemberLink} kind=${kind} name=${name} label=${getLabel(listing, kind, name)} /></li>`,
      );
      return html`<dt>${KIND_TITLES[kind]}</dt><dd><ul class="inline-list">${items}</ul></dd>`;
    });
  const links = [edge.first, edge.second]
    .filter((id) => id !== omittedId)
    .map((id) => html`<${GroupLink} listing=${listing} group=${listing.byId.get(id)} />`);
  return html`
    <div class="overlap">
      ${links}
      <p class="muted">${formatPercent(edge.weight)} overlap</p>
      <dl>${rows}</dl>
    </div>`;
}
