// Indexes a ListGroups response by group id and by member.

/** @import { Edge, Group, GroupsResponse, MemberKind, Membership } from "../types" */
/** @typedef {ReturnType<typeof indexListing>} Listing */
/** @typedef {Listing["groups"][number]} PlacedGroup */
/** @typedef {Map<string, {name: string, label: string, groups: Membership[]}>} MemberIndex */
/**
 * Reads from the server, or from a standalone file's data. Without groups, the listing is null.
 * @typedef {{getListing: () => Promise<Listing | null>, isLive: boolean,
 *   getMemberships: (kind: MemberKind, name: string) => Promise<Membership[]>}} Source
 */

import { embedGraph } from "./layout.js";

export const KIND_TITLES = { tag: "Tags", artist: "Artists", song: "Songs", user: "Users" };
export const KINDS = /** @type {MemberKind[]} */ (Object.keys(KIND_TITLES));

/** @param {GroupsResponse} response */
export function indexListing({ groups, edges, note }) {
  const placedGroups = embedGraph(groups, edges).map((point, index) => ({
    ...groups[index],
    point,
    // Adjacent groups get similar hues.
    hue: Math.round((Math.atan2(point.y, point.x) * 180) / Math.PI),
  }));
  return {
    groups: placedGroups,
    edges: edges.toSorted(compareByWeight),
    note,
    members: Object.fromEntries(KINDS.map((kind) => [kind, indexMembers(groups, kind)])),
    byId: new Map(placedGroups.map((group) => [group.id, group])),
  };
}

/** @type {(groups: Group[], kind: MemberKind) => MemberIndex} */
function indexMembers(groups, kind) {
  /** @type {MemberIndex} */
  const members = new Map();
  for (const group of groups) {
    for (const { name, label, weight } of group[`${kind}s`]) {
      const member = members.get(name) ?? { name, label: label || name, groups: [] };
      member.groups.push({ id: group.id, name: group.name, weight });
      members.set(name, member);
    }
  }
  for (const member of members.values()) member.groups.sort(compareByWeight);
  return members;
}

/** @type {(listing: Listing, kind: MemberKind, name: string) => string} */
export const getLabel = (listing, kind, name) => listing.members[kind].get(name)?.label ?? name;
/** @type {(edge: Edge, group: Group) => boolean} */
export const isIncident = (edge, group) => edge.first === group.id || edge.second === group.id;
/** @type {(a: {weight: number}, b: {weight: number}) => number} */
const compareByWeight = (a, b) => b.weight - a.weight;
