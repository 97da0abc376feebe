// The entry point of the standalone file, whose data has only the members of the clouds.

import { render } from "preact";
import { html } from "../ui/html.js";
import { Shell } from "../ui/shell.js";
import { indexListing } from "./listing.js";
import { GROUP_PATHS, GroupsSection } from "./section.js";

const listing = indexListing(JSON.parse(document.getElementById("data")?.textContent ?? ""));
/** @type {import("./listing.js").Source} */
const source = {
  getListing: async () => listing,
  getMemberships: async (kind, name) => listing.members[kind].get(name)?.groups ?? [],
  isLive: false,
};
const tabs = [{ path: "groups", label: "Groups", icon: "groups", pattern: GROUP_PATHS }];

render(html`<${Shell} tabs=${tabs}><${GroupsSection} source=${source} /><//>`, document.body);
