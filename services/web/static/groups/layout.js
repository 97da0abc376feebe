// The graph layout. It is deterministic: the same groups give the same positions.

/** @import { Edge, Group } from "../types" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {width: number, height: number}} Box */

const ITERATION_COUNT = 150;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const GAP_PIXELS = 10;

/**
 * Stress majorisation (Gansner, Koren and North 2004): distances approximate shortest paths.
 * Returns one point per group, centred on the origin.
 * @param {Group[]} groups
 * @param {Edge[]} edges
 */
export function embedGraph(groups, edges) {
  const lengths = computePathLengths(groups, edges);
  const points = groups.map((_, index) => getSpiralPoint(index, 0.5));
  for (let iteration = 0; iteration < ITERATION_COUNT && points.length > 1; iteration++) {
    points.forEach((point, i) => {
      let [x, y, totalWeight] = [0, 0, 0];
      points.forEach((other, j) => {
        if (i === j) return;
        const [dx, dy, pairWeight] = [point.x - other.x, point.y - other.y, lengths[i][j] ** -2];
        const scale = lengths[i][j] / (Math.hypot(dx, dy) || 1);
        x += pairWeight * (other.x + dx * scale);
        y += pairWeight * (other.y + dy * scale);
        totalWeight += pairWeight;
      });
      Object.assign(point, { x: x / totalWeight, y: y / totalWeight });
    });
  }
  /** @param {keyof Point} axis */
  const computeMean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  const centre = { x: computeMean("x"), y: computeMean("y") };
  return points.map(({ x, y }) => ({ x: x - centre.x, y: y - centre.y }));
}

/**
 * Floyd-Warshall. Disconnected pairs get the longest finite length.
 * @param {Group[]} groups
 * @param {Edge[]} edges
 */
function computePathLengths(groups, edges) {
  const indexById = new Map(groups.map((group, index) => [group.id, index]));
  const lengths = groups.map((_, i) => groups.map((_, j) => (i === j ? 0 : Infinity)));
  for (const { first, second, weight } of edges) {
    const [i, j] = [indexById.get(first) ?? 0, indexById.get(second) ?? 0];
    lengths[i][j] = lengths[j][i] = 1.5 - Math.sqrt(weight);
  }
  lengths.forEach((viaRow, via) => {
    for (const row of lengths) {
      viaRow.forEach((length, column) => {
        row[column] = Math.min(row[column], row[via] + length);
      });
    }
  });
  const maxLength = lengths
    .flat()
    .filter(Number.isFinite)
    .reduce((a, b) => Math.max(a, b), 1);
  return lengths.map((row) => row.map((length) => Math.min(length, maxLength)));
}

/**
 * Returns a box for each node, at the nearest position that overlaps no other.
 * @param {{point: Point, width: number, height: number}[]} nodes
 * @param {number} width
 */
export function placeNodes(nodes, width) {
  const area = nodes.reduce((sum, node) => sum + node.width * node.height, 0);
  // Canvas area over total node area. It is lower on a narrow canvas, to limit the height.
  const areaRatio = Math.min(3.2, 1 + width / 400);
  const height = Math.max((areaRatio * area) / width, Math.min(width / 2, 70 * nodes.length));
  const [xFractions, yFractions] = /** @type {const} */ (["x", "y"]).map((axis) =>
    normaliseCoordinates(nodes.map((node) => node.point[axis])),
  );
  /** @type {Box[]} */
  const boxes = [];
  // Place nodes in order of y, so that collisions tend to preserve their vertical order.
  for (const index of [...nodes.keys()].sort((i, j) => yFractions[i] - yFractions[j])) {
    const node = nodes[index];
    const maxX = Math.max(0, width - node.width);
    for (let step = 0; !boxes[index]; step++) {
      const offset = getSpiralPoint(step, 6);
      const x = Math.min(maxX, Math.max(0, xFractions[index] * maxX + offset.x));
      const y = Math.max(0, yFractions[index] * (height - node.height) + offset.y);
      const box = { x, y, width: node.width, height: node.height };
      if (!boxes.some((other) => hasOverlap(box, other))) boxes[index] = box;
    }
  }
  return boxes;
}

/**
 * Maps to 0..1 as the mean of the scaled value and the scaled rank, which expands dense regions.
 * @param {number[]} values
 */
function normaliseCoordinates(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const range = sorted[sorted.length - 1] - sorted[0];
  return values.map((value) =>
    range ? ((value - sorted[0]) / range + sorted.indexOf(value) / (values.length - 1)) / 2 : 0.5,
  );
}

/** @type {(step: number, spacing: number) => Point} */
function getSpiralPoint(step, spacing) {
  const [radius, angle] = [spacing * Math.sqrt(step), step * GOLDEN_ANGLE];
  return { x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
}

/** @type {(a: Box, b: Box) => boolean} */
function hasOverlap(a, b) {
  /** @type {(start: keyof Box, size: keyof Box) => boolean} */
  const hasOverlapOnAxis = (start, size) =>
    a[start] < b[start] + b[size] + GAP_PIXELS && b[start] < a[start] + a[size] + GAP_PIXELS;
  return hasOverlapOnAxis("x", "width") && hasOverlapOnAxis("y", "height");
}
