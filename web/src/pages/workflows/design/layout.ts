/** Where nodes stand on the canvas. A design flows from top to bottom. */

import dagre from "@dagrejs/dagre";
import {
  type Design,
  type DesignNode,
  find,
  kindOf,
  pairsOf,
  type Point,
  textsOf,
  wordOf,
} from "./document";
import { type Link, move } from "./edits";

export const SIZE = { width: 240, height: 88 };
const GAP = { x: 32, y: 56 };
const ROW = SIZE.height + GAP.y;
// dagre's time grows steeply with the rows that links cross, summed over all of them.
const MOST_ROWS_CROSSED = 150;

export function placeOf(node: DesignNode): Point | undefined {
  const { x, y } = node;
  return typeof x === "number" && typeof y === "number" ? { x, y } : undefined;
}

export function linksOf(design: Design): Link[] {
  const steps = design.nodes.filter((node) => kindOf(node) !== "note");
  const ids = new Set(steps.map((node) => node.id));
  return steps.flatMap((node) =>
    textsOf(node.after)
      .filter((from) => ids.has(from))
      .map((from) => ({ from, to: node.id })),
  );
}

/** Lays all steps out in rows, with the notes in a column beside them. */
export function tidy(design: Design) {
  const notes = design.nodes.filter((node) => kindOf(node) === "note");
  // A condition's port for false is on the right, so what follows that goes last.
  const steps = design.nodes
    .filter((node) => kindOf(node) !== "note")
    .sort((a, b) => Number(followsFalse(a)) - Number(followsFalse(b)));
  const links = linksOf({ nodes: steps }).filter(({ from, to }) => from !== to);
  const rows = rowsOf(steps, links);
  const rowOf = (id: string) => rows.get(id) ?? 0;
  const crossed = links.reduce((sum, { from, to }) => sum + Math.abs(rowOf(to) - rowOf(from)), 0);
  const places = crossed > MOST_ROWS_CROSSED ? inPlainRows(steps, rowOf) : untangled(steps, links);
  const left = Math.min(SIZE.width, ...[...places.values()].map(({ x }) => x)) - SIZE.width - GAP.x;
  notes.forEach((note, index) => places.set(note.id, { x: left, y: index * ROW }));
  return move(design, places);
}

/** Gives a place to each node that has none, as in a design that a model wrote. */
export function placed(design: Design) {
  if (!design.nodes.some((node) => kindOf(node) !== "note" && placeOf(node))) return tidy(design);
  for (const node of design.nodes.filter((node) => !placeOf(node))) {
    const wanted = below(find(design, textsOf(node.after)[0])) ?? { x: 0, y: 0 };
    design = move(design, new Map([[node.id, freePlace(design, wanted)]]));
  }
  return design;
}

export function below(node: DesignNode | undefined) {
  const place = node && placeOf(node);
  return place && { x: place.x, y: place.y + ROW };
}

/** Finds the first place, from the wanted one rightwards, at which no node stands. */
export function freePlace(design: Design, wanted: Point): Point {
  const inTheRow = design.nodes
    .flatMap((node) => placeOf(node) ?? [])
    .filter(({ y }) => Math.abs(y - wanted.y) < SIZE.height)
    .sort((a, b) => a.x - b.x);
  let { x } = wanted;
  for (const other of inTheRow) {
    if (Math.abs(other.x - x) < SIZE.width) x = other.x + SIZE.width + GAP.x;
  }
  return { x, y: wanted.y };
}

function followsFalse(node: DesignNode) {
  return [...pairsOf(node.when).values()].some((outcome) => wordOf(outcome) === "false");
}

function untangled(steps: DesignNode[], links: Link[]) {
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: GAP.x, ranksep: GAP.y });
  // dagre keeps nodes in plain objects, in which some ids would mean something else.
  const keys = new Map(steps.map((step, index) => [step.id, `n${index}`]));
  const keyOf = (id: string) => keys.get(id) ?? "";
  for (const step of steps) graph.setNode(keyOf(step.id), { ...SIZE });
  // It puts the link that it is given last on the left.
  for (const { from, to } of links.toReversed()) graph.setEdge(keyOf(from), keyOf(to), {});
  dagre.layout(graph);
  return new Map<string, Point>(
    steps.map(({ id }) => {
      const { x, y } = graph.node(keyOf(id));
      return [id, { x: x - SIZE.width / 2, y: y - SIZE.height / 2 }];
    }),
  );
}

/** Centres each row, with its steps in the order of their parents. */
function inPlainRows(steps: DesignNode[], rowOf: (id: string) => number) {
  const rows: DesignNode[][] = [];
  for (const step of steps) (rows[rowOf(step.id)] ??= []).push(step);
  const places = new Map<string, Point>();
  rows.forEach((row, number) => {
    const wanted = row.map(({ id, after }) => {
      const above = textsOf(after).map((parent) => places.get(parent)?.x ?? 0);
      return { id, x: above.reduce((sum, x) => sum + x, 0) / (above.length || 1) };
    });
    wanted.sort((a, b) => a.x - b.x);
    wanted.forEach(({ id }, index) => {
      places.set(id, { x: (index - (row.length - 1) / 2) * (SIZE.width + GAP.x), y: number * ROW });
    });
  });
  return places;
}

/** Puts each step one row below its lowest parent. A loop is cut where it is first met. */
function rowsOf(steps: DesignNode[], links: Link[]) {
  const parents = new Map(steps.map((step) => [step.id, [] as string[]]));
  for (const { from, to } of links) parents.get(to)?.push(from);
  const rows = new Map<string, number>();
  function rowOf(id: string): number {
    if (!rows.has(id)) {
      rows.set(id, 0);
      rows.set(id, Math.max(-1, ...(parents.get(id) ?? []).map(rowOf)) + 1);
    }
    return rows.get(id) ?? 0;
  }
  steps.forEach((step) => rowOf(step.id));
  return rows;
}
