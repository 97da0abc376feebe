// The entry point of the served page.

import { render } from "preact";
import { Route, Switch } from "wouter-preact";
import { access, callApi, needsToken, saveToken } from "./api.js";
import { GROUP_PATHS, GroupsSection } from "./groups/section.js";
import { serverSource } from "./groups/server_source.js";
import { LibraryView } from "./library/view.js";
import { OverviewView } from "./overview/view.js";
import { PlayerBar } from "./player/bar.js";
import { UnsavedDecisions } from "./review/status.js";
import { ReviewView } from "./review/view.js";
import { addDropListeners, StartView, UploadView } from "./song/upload.js";
import { SongView } from "./song/view.js";
import { TokenView } from "./token.js";
import { ErrorView, Loading, NotFoundView } from "./ui/components.js";
import { html } from "./ui/html.js";
import { useResource } from "./ui/resource.js";
import { Shell } from "./ui/shell.js";

const TABS = [
  { path: "library", label: "Library", icon: "library", pattern: /^\/(library|song)$/ },
  { path: "review", label: "Review", icon: "review", pattern: /^\/review$/ },
  { path: "overview", label: "Overview", icon: "overview", pattern: /^\/overview$/ },
  { path: "groups", label: "Groups", icon: "groups", pattern: GROUP_PATHS },
  { path: "", label: "Tag a song", icon: "upload", pattern: /^\/(upload)?$/ },
];

function Views() {
  return html`
    <${Switch}>
      <${Route} path="/" component=${StartView} />
      <${Route} path="/upload" component=${UploadView} />
      <${Route} path="/library" component=${LibraryView} />
      <${Route} path="/song" component=${SongView} />
      <${Route} path="/review" component=${ReviewView} />
      <${Route} path="/overview" component=${OverviewView} />
      <${Route} path=${GROUP_PATHS}><${GroupsSection} source=${serverSource} /><//>
      <${Route} component=${NotFoundView} />
    <//>`;
}

function App() {
  const session = useResource(async () => {
    access.value = await callApi("access");
    needsToken.value = false;
    return true;
  }, []);
  /** @type {(isOpen: boolean) => () => void} */
  const toggleTokenForm = (isOpen) => () => {
    needsToken.value = isOpen;
  };
  /** @param {string} token */
  const submitToken = (token) => {
    saveToken(token);
    session.reload();
  };

  function renderContent() {
    if (session.isLoading) return html`<${Loading} />`;
    if (needsToken.value) {
      const onCancel = session.error ? undefined : toggleTokenForm(false);
      return html`<${TokenView} onToken=${submitToken} onCancel=${onCancel} />`;
    }
    if (session.error) return html`<${ErrorView} error=${session.error} retry=${session.reload} />`;
    return html`<${Views} />`;
  }
  const isReadOnly = session.data && !access.value.can_write;
  const action =
    isReadOnly &&
    html`<button class="small" onClick=${toggleTokenForm(true)}>Read-only: change token</button>`;
  const footer = html`<div class="dock"><${UnsavedDecisions} /><${PlayerBar} /></div>`;
  return html`<${Shell} tabs=${TABS} action=${action} footer=${footer}>${renderContent()}<//>`;
}

if (!location.hash) history.replaceState(null, "", "#/library");
addDropListeners();
render(html`<${App} />`, document.body);
