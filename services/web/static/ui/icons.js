import { html } from "./html.js";

// Stroked paths on a grid of 24 by 24.
const PATHS = {
  accept: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  groups:
    "M4 7a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M15.5 8a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0" +
    "M9 18a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M9 7.2l6.5 0.6M7.5 9.4l3 6.2M16.6 10.2L13 15.8",
  library:
    "M9 17.5V6l11-2v11.5M9 17.5a2.5 2.5 0 1 1-5 0 2.5 2.5 0 1 1 5 0m11-2a2.5 2.5 0 1 1-5 0 2.5 2.5 0 1 1 5 0",
  overview: "M6 20v-8M12 20V4M18 20V9",
  pause: "M7.5 6h2v12h-2zM14.5 6h2v12h-2z",
  play: "M8.5 6v12l10-6z",
  review: "M4 7l2 2 3.5-4M4 16l2 2 3.5-4M13 7.5h7M13 16.5h7",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  similar: "M4 9.5c3-4 5-1.5 8 0s5 3 8-1M4 16c3-4 5-1.5 8 0s5 3 8-1",
  undo: "M9 5L4 10l5 5M4 10h10.5a5 5 0 0 1 0 10H12",
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
};

/** @param {{name: keyof typeof PATHS}} props */
export function Icon({ name }) {
  return html`
    <svg class="icon ${name}-icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d=${PATHS[name]} />
    </svg>`;
}
