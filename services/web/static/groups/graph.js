// The group graph: nodes as links over an SVG of the edges, and a panel for the hovered item.

/** @import { Edge } from "../types" */
/** @import { Box } from "./layout.js" */
/** @import { Listing, PlacedGroup } from "./listing.js" */
/** @typedef {{group?: PlacedGroup, edges: Edge[]}} Selection */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";
import { EdgeSummary } from "./components.js";
import { placeNodes } from "./layout.js";
import { isIncident } from "./listing.js";

const MAX_PANEL_EDGES = 3;
const LEGEND =
  "A larger dot is a stronger group, and a thicker line a greater overlap. " +
  "Point at either to see what is shared.";

/** @param {{listing: Listing}} props */
export function Graph({ listing }) {
  const { groups, edges } = listing;
  const [selection, setSelection] = useState(/** @type {Selection | null} */ (null));
  const [boxes, setBoxes] = useState(
    new Map(/** @type {[number, Box & {radius: number}][]} */ ([])),
  );
  // It has the canvas's width and zero height, so layout does not retrigger the observer.
  const widthSensor = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ target, contentRect }]) => {
      const nodes = [...(target.parentElement?.querySelectorAll("a") ?? [])];
      if (contentRect.width) setBoxes(computeBoxes(groups, nodes, contentRect.width));
    });
    if (widthSensor.current) observer.observe(widthSensor.current);
    return () => observer.disconnect();
  }, [groups]);

  const maxWeight = Math.max(...groups.map((group) => group.weight)) || 1;
  const nodes = groups.map((group) => {
    const selectGroup = () =>
      setSelection({ group, edges: edges.filter((edge) => isIncident(edge, group)) });
    const isHighlighted =
      selection?.group === group || selection?.edges.some((edge) => isIncident(edge, group));
    const box = boxes.get(group.id);
    const style = {
      "--hue": group.hue,
      "--size": Math.sqrt(group.weight / maxWeight),
      translate: box && `${Math.round(box.x)}px ${Math.round(box.y)}px`,
    };
    return html`
      <a class="node ${isHighlighted ? "highlighted" : ""}" style=${style}
        href=${buildUrl("group", { id: String(group.id) })}
        onPointerEnter=${selectGroup} onFocus=${selectGroup}><i /><span>${group.name}</span></a>`;
  });
  const lines = edges.toReversed().map((edge) => {
    const ends = [edge.first, edge.second].flatMap((id) => boxes.get(id) ?? []);
    const centres = ends.map(({ x, y, width, radius }) => `${x + width / 2} ${y + radius}`);
    const path = ends.length ? `M ${centres.join(" L ")}` : null;
    return html`
      <g class="edge ${selection?.edges.includes(edge) ? "highlighted" : ""}"
        style=${{ "--strength": edge.weight / (edges[0].weight || 1) }}
        onPointerEnter=${() => setSelection({ edges: [edge] })}>
        <path d=${path} /><path class="hit-area" d=${path} />
      </g>`;
  });
  const height = Math.max(0, ...boxes.values().map((box) => box.y + box.height));
  return html`
    <section class="card graph" aria-label="The graph between groups">
      <div>
        <div ref=${widthSensor} />
        <div class="canvas" style=${height ? { height: `${height}px` } : null}>
          <svg aria-hidden="true">${lines}</svg>${nodes}
        </div>
      </div>
      <${Panel} listing=${listing} selection=${selection} />
    </section>`;
}

/** @param {{listing: Listing, selection: Selection | null}} props */
function Panel({ listing, selection }) {
  const group = selection?.group;
  const edges = selection ? selection.edges.slice(0, MAX_PANEL_EDGES) : listing.edges.slice(0, 1);
  const selectionTitle = group ? `Closest to ${group.name}` : "In common";
  return html`
    <div class="panel">
      <h2>${selection ? selectionTitle : "How the groups relate"}</h2>
      ${!selection && html`<p class="muted">${LEGEND}</p>`}
      ${group && !edges.length && html`<p class="muted">It overlaps with no other group.</p>`}
      ${edges.map(
        (edge) => html`<${EdgeSummary} listing=${listing} edge=${edge} omittedId=${group?.id} />`,
      )}
    </div>`;
}

/**
 * Returns each group's box by its id. `nodes` are the groups' elements.
 * @param {PlacedGroup[]} groups
 * @param {HTMLElement[]} nodes
 * @param {number} width
 */
function computeBoxes(groups, nodes, width) {
  const sizes = nodes.map((node, index) => ({
    point: groups[index].point,
    width: node.offsetWidth,
    height: node.offsetHeight,
    radius: (node.querySelector("i")?.offsetHeight ?? 0) / 2,
  }));
  const boxes = placeNodes(sizes, width);
  return new Map(boxes.map((box, index) => [groups[index].id, { ...sizes[index], ...box }]));
}
