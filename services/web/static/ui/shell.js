// The frame around every view: the router, the header and the `/` shortcut.

/** @import { ComponentChildren } from "preact" */

import { useEffect } from "preact/hooks";
import { Router } from "wouter-preact";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { buildUrl, isShortcut, usePath } from "./navigation.js";

const ICON_URL = document.querySelector("link[rel=icon]")?.getAttribute("href");

/**
 * A tab is current if the path matches its `pattern`. The first tab is the home view.
 * @typedef {{path: string, label: string, icon: string, pattern: RegExp}} Tab
 * @param {{tabs: Tab[]} & Record<"action" | "footer" | "children", ComponentChildren>} props
 */
export function Shell({ tabs, action, footer, children }) {
  const [path] = usePath();
  const homeUrl = buildUrl(tabs[0].path);
  useEffect(() => {
    history.scrollRestoration = "manual";
    addEventListener("scrollend", () => history.replaceState({ scroll: scrollY }, ""));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || !isShortcut(event)) return;
      event.preventDefault();
      const input = document.querySelector("input[type=search]");
      if (input instanceof HTMLInputElement) input.select();
      else location.assign(homeUrl);
    });
  }, []);
  const links = tabs.map(
    (tab) => html`
      <a href=${buildUrl(tab.path)} aria-current=${tab.pattern.test(path) ? "page" : null}>
        <${Icon} name=${tab.icon} />${tab.label}
      </a>`,
  );
  return html`
    <header class="site-header">
      <a class="brand" href=${homeUrl}><img src=${ICON_URL} alt="" />Timbrel</a>
      ${tabs.length > 1 && html`<nav aria-label="Sections">${links}</nav>`}
      ${action}
    </header>
    <main><${Router} hook=${usePath}>${children}<//></main>
    ${footer}`;
}
