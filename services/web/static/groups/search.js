// The search view, and the view of one member's groups.

/** @import { Listing, Source } from "./listing.js" */
/** @typedef {{listing: Listing, query: URLSearchParams, source: Source}} ViewProps */

import { Card, ErrorView, Heading, Notice, renderResource } from "../ui/components.js";
import { formatCount } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";
import { useResource } from "../ui/resource.js";
import { GroupLink, MemberLink, Memberships } from "./components.js";
import { getLabel, KIND_TITLES, KINDS } from "./listing.js";

const MAX_MATCHES = 30;

/** @param {string} text */
const normaliseText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * Returns the items that contain `text`, with the earliest and then the shortest match first.
 * @type {<Item>(items: Item[], getText: (item: Item) => string, text: string) => Item[]}
 */
function findMatches(items, getText, text) {
  /** @param {(typeof items)[number]} item */
  const findOffset = (item) => normaliseText(getText(item)).indexOf(normaliseText(text));
  return items
    .filter((item) => findOffset(item) >= 0)
    .sort((a, b) => findOffset(a) - findOffset(b) || getText(a).length - getText(b).length);
}

/** @param {ViewProps} props */
export function SearchView({ listing, query, source }) {
  const text = (query.get("q") ?? "").trim();
  if (!text) return html`<${Heading} title="Search" lead="Type a tag, artist, song or user." />`;
  const groupRows = findMatches(listing.groups, (group) => group.name, text).map(
    (group) => html`<li><${GroupLink} listing=${listing} group=${group} /></li>`,
  );
  const memberSections = KINDS.map((kind) => ({
    title: KIND_TITLES[kind],
    rows: findMatches([...listing.members[kind].values()], (member) => member.label, text).map(
      ({ name, label, groups }) => html`
        <li>
          <${MemberLink} kind=${kind} name=${name} label=${label} />
          <span class="muted">${formatCount(groups.length, "group")}</span>
        </li>`,
    ),
  }));
  const cards = [{ title: "Groups", rows: groupRows }, ...memberSections]
    .filter(({ rows }) => rows.length)
    .map(({ title, rows }) => {
      const overflowText = `${rows.length - MAX_MATCHES} more. Type on to narrow them down.`;
      return html`
        <${Card} title=${title}>
          <ul class="rows">${rows.slice(0, MAX_MATCHES)}</ul>
          ${rows.length > MAX_MATCHES && html`<p class="muted">${overflowText}</p>`}
        <//>`;
    });
  const [tagLink, artistLink] = ["tag", "artist"].map(
    (kind) => html`<${MemberLink} kind=${kind} name=${text} label=${kind} />`,
  );
  const hint = "The clouds hold each group's strongest members. Look further for this";
  return html`
    <${Heading} kind="Search" title=${text} />
    ${
      cards.length
        ? html`<div class="cards results">${cards}</div>`
        : html`<${Notice} text="Nothing in the clouds matches." />`
    }
    ${source.isLive && html`<p class="muted">${hint} ${tagLink} or ${artistLink}.</p>`}`;
}

/** @param {ViewProps} props */
export function MemberView({ listing, query, source }) {
  const [kind, name] = [KINDS.find((kind) => kind === query.get("kind")), query.get("name")];
  const resource = useResource(
    async () => (kind && name ? source.getMemberships(kind, name) : []),
    [kind, name],
  );
  if (!kind || !name) {
    return html`<${ErrorView} error=${new Error("This address names nothing.")} />`;
  }
  const link = {
    song: html`<a class="button" href=${buildUrl("song", { id: name })}>Recommend tags for it</a>`,
    tag: html`<a class="button" href=${buildUrl("library", { tag: name })}>Find its songs</a>`,
    artist: null,
    user: null,
  }[kind];
  const absence = source.isLive ? "no group" : "none of this file's clouds";
  return html`
    <${Heading} kind=${kind} title=${getLabel(listing, kind, name)} />
    ${renderResource(resource, (memberships) =>
      memberships.length
        ? html`
          <div class="narrow">
            <${Card} title="Its groups">
              <${Memberships} listing=${listing} memberships=${memberships} />
            <//>
          </div>`
        : html`<${Notice} text="This ${kind} is in ${absence}." />`,
    )}
    ${source.isLive && link && html`<div>${link}</div>`}`;
}
