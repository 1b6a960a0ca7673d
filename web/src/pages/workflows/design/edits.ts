/** Every change of a design. Each gives a new one, which shares the nodes that it left alone. */

import {
  type Design,
  type DesignNode,
  type Fields,
  find,
  type Kind,
  pairsOf,
  type Point,
  textsOf,
  withFields,
} from "./document";
import { downstream, idsOf, mapReferences } from "./references";

export type Link = { from: string; to: string };

const FIRST_FIELDS: Partial<Record<Kind, Fields>> = {
  trigger: { trigger_mode: "manual" },
  note: { color: "yellow" },
};

export function blank(): Design {
  return { nodes: [{ id: "start", type: "trigger", ...FIRST_FIELDS.trigger }] };
}

export function freeId(design: Design, stem: string) {
  let id = stem;
  for (let number = 2; find(design, id); number++) id = `${stem}${number}`;
  return id;
}

export function add(design: Design, id: string, kind: Kind, at: Point): Design {
  const node = { id, type: kind, ...FIRST_FIELDS[kind], ...rounded(at) };
  return { ...design, nodes: [...design.nodes, node] };
}

export function update(design: Design, id: string, changes: Fields) {
  return mapNodes(design, (node) => (node.id === id ? withFields(node, changes) : node));
}

export function move(design: Design, places: ReadonlyMap<string, Point>) {
  return mapNodes(design, (node) => {
    const place = places.get(node.id);
    return place ? { ...node, ...rounded(place) } : node;
  });
}

export function makesLoop(design: Design, { from, to }: Link) {
  return downstream(design, to).has(from);
}

/** Links two nodes, for one outcome of the first if that is given. */
export function connect(design: Design, { from, to }: Link, outcome?: string | boolean) {
  return mapNodes(design, (node) => {
    if (node.id !== to) return node;
    const when = pairsOf(node.when);
    if (outcome === undefined) when.delete(from);
    else when.set(from, outcome);
    const after = [...new Set([...textsOf(node.after), from])];
    return withFields(node, { after, when: Object.fromEntries(when) });
  });
}

export function cut(design: Design, { from, to }: Link) {
  return mapNodes(design, (node) => (node.id === to ? withoutParents(node, [from]) : node));
}

/** Removes nodes with their links. A text that names one is left to show as a defect. */
export function remove(design: Design, ids: readonly string[]) {
  const nodes = design.nodes.filter((node) => !ids.includes(node.id));
  return mapNodes({ ...design, nodes }, (node) => {
    const redo = [...pairsOf(node.redo)];
    const kept = redo.filter(([, step]) => !ids.includes(String(step)));
    const freed = withoutParents(node, ids);
    return kept.length < redo.length
      ? withFields(freed, { redo: Object.fromEntries(kept) })
      : freed;
  });
}

/** Gives a node another id, wherever it is named. */
export function rename(design: Design, from: string, to: string) {
  const ids = idsOf(design);
  const renamed = <T>(id: T) => (id === from ? to : id);
  return mapNodes(design, (node) => {
    const changes: Record<string, unknown> = { id: renamed(node.id) };
    const when = [...pairsOf(node.when)];
    const redo = [...pairsOf(node.redo)];
    if (Array.isArray(node.after)) changes.after = node.after.map(renamed);
    if (when.length) changes.when = Object.fromEntries(when.map(([id, on]) => [renamed(id), on]));
    if (redo.length) changes.redo = Object.fromEntries(redo.map(([on, id]) => [on, renamed(id)]));
    return { ...mapReferences(node, ids, renamed), ...changes };
  });
}

function withoutParents(node: DesignNode, ids: readonly string[]) {
  const after = textsOf(node.after);
  const when = pairsOf(node.when);
  if (!ids.some((id) => after.includes(id) || when.has(id))) return node;
  ids.forEach((id) => when.delete(id));
  const kept = after.filter((id) => !ids.includes(id));
  return withFields(node, { after: kept, when: Object.fromEntries(when) });
}

function mapNodes(design: Design, change: (node: DesignNode) => DesignNode): Design {
  return { ...design, nodes: design.nodes.map(change) };
}

function rounded({ x, y }: Point) {
  return { x: Math.round(x), y: Math.round(y) };
}
