// The routes of the group views, below their search box.

import { Route, Switch } from "wouter-preact";
import { ErrorView, Heading, Loading, NotFoundView, Notice, SearchBox } from "../ui/components.js";
import { html } from "../ui/html.js";
import { buildUrl, usePath, useQuery } from "../ui/navigation.js";
import { useResource } from "../ui/resource.js";
import { MemberView, SearchView } from "./search.js";
import { GroupsView, GroupView } from "./views.js";

export const GROUP_PATHS = /^\/(groups|group|member|search)$/;

/** @param {{source: import("./listing.js").Source}} props */
export function GroupsSection({ source }) {
  const [[path], query] = [usePath(), useQuery()];
  const { data: listing, error, reload } = useResource(source.getListing, [path]);
  if (error) return html`<${ErrorView} error=${error} retry=${reload} />`;
  if (listing === undefined) return html`<${Loading} />`;
  if (!listing?.groups.length) {
    return html`
      <${Heading} title="No groups yet"
        lead="Groups are the topics in your tags: listeners, songs and tags that go together." />
      <${Notice} text=${"Run `timbrel groups build`, or choose Build groups in the overview."} />`;
  }
  const props = { listing, query, source };
  return html`
    <div class="group-search">
      <${SearchBox} label="Search the groups" placeholder="Search tags, artists, songs"
        value=${query.get("q") ?? ""} onText=${searchGroups} onSubmit=${focusFirstMatch} />
    </div>
    <${Switch}>
      <${Route} path=${/^\/(groups)?$/}><${GroupsView} ...${props} /><//>
      <${Route} path="/group"><${GroupView} ...${props} /><//>
      <${Route} path="/member"><${MemberView} key=${String(query)} ...${props} /><//>
      <${Route} path="/search"><${SearchView} ...${props} /><//>
      <${Route} component=${NotFoundView} />
    <//>`;
}

/** @param {string} text */
function searchGroups(text) {
  // A search adds one history entry, not one per keystroke.
  const method = location.hash.startsWith(buildUrl("search")) ? "replace" : "assign";
  location[method](buildUrl("search", { q: text }));
}

function focusFirstMatch() {
  const link = document.querySelector(".results a");
  if (link instanceof HTMLElement) link.focus();
}
