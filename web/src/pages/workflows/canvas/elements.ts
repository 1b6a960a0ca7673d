/** Turns a design into React Flow's nodes and edges. */

import { type Edge, type Node, type NodeHandle, Position } from "@xyflow/react";
import type { TFunction } from "i18next";
import { type Design, type DesignNode, kindOf, pairsOf, textOf, wordOf } from "../design/document";
import type { Link } from "../design/edits";
import { linksOf, placeOf, SIZE } from "../design/layout";
import type { Defect, Step } from "../queries";

/** What is drawn on a node beside its own fields. */
export type Marks = { defects?: Defect[]; warnings?: Defect[]; step?: Step };
export type CanvasNode = Node<Marks & { node: DesignNode }>;
export type CanvasEdge = Edge<Link & { outcome: string }>;

export const ELSE = "else";
const PORT = 12;

// An id may be any text, and React Flow puts its own into CSS selectors.
export const flowId = encodeURIComponent;
export const designId = decodeURIComponent;

/** Places a node's ports. Given these, React Flow draws the links without measuring anything. */
export function portsOf(node: DesignNode): NodeHandle[] {
  const port = (type: "source" | "target", share: number, id?: string) => ({
    id,
    type,
    position: type === "source" ? Position.Bottom : Position.Top,
    x: SIZE.width * share - PORT / 2,
    y: (type === "source" ? SIZE.height : 0) - PORT / 2,
    width: PORT,
    height: PORT,
  });
  switch (kindOf(node)) {
    case "note":
      return [];
    case "trigger":
      return [port("source", 0.5, "then")];
    case "condition":
      return [port("target", 0.5), port("source", 0.3, "then"), port("source", 0.7, ELSE)];
    default:
      return [port("target", 0.5), port("source", 0.5, "then")];
  }
}

export function nodesOf(design: Design, marks: Map<string, Marks>, t: TFunction<"workflows">) {
  return design.nodes.map((node): CanvasNode => ({
    id: flowId(node.id),
    type: kindOf(node) === "note" ? "note" : "step",
    position: placeOf(node) ?? { x: 0, y: 0 },
    data: { node, ...marks.get(node.id) },
    ariaLabel: `${t(`kind.${kindOf(node) ?? "unknown"}`)} ${node.id}`,
    handles: portsOf(node),
    measured: SIZE,
    ...SIZE,
  }));
}

export function edgesOf(design: Design, t: TFunction<"workflows">) {
  const nodes = new Map(design.nodes.map((node) => [node.id, node]));
  return linksOf(design).flatMap(({ from, to }): CanvasEdge[] => {
    const [parent, child] = [nodes.get(from), nodes.get(to)];
    if (!parent || !child || kindOf(child) === "trigger") return [];
    const when = pairsOf(child.when).get(from);
    const isCondition = kindOf(parent) === "condition";
    return [
      {
        id: `${flowId(from)} ${flowId(to)}`,
        type: "link",
        source: flowId(from),
        target: flowId(to),
        sourceHandle: isCondition && wordOf(when) === "false" ? ELSE : "then",
        data: { from, to, outcome: isCondition ? "" : textOf(when) },
        ariaLabel: t("canvas.link", { from, to }),
      },
    ];
  });
}
