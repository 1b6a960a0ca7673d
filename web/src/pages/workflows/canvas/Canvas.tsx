import {
  Background,
  Controls,
  type EdgeChangeset,
  type NodeChangeset,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { type DragEvent, type KeyboardEvent, type ReactNode, useMemo, useState } from "react";
import { useTranslation } from "react-i18next";
import { type Design, type Kind, KINDS, type Point } from "../design/document";
import type { Link } from "../design/edits";
import { SIZE } from "../design/layout";
import { focusAside } from "../Stage";
import "./canvas.css";
import {
  type CanvasEdge,
  type CanvasNode,
  designId,
  edgesOf,
  ELSE,
  type Marks,
  nodesOf,
} from "./elements";
import { LinkEdge } from "./LinkEdge";
import { NODE_TYPES } from "./nodes";
import { openingView, useSteadyMiddle } from "./view";

export const DRAGGED_KIND = "application/x-workflow-node";
const EDGE_TYPES = { link: LinkEdge };
const ONLY_SHOWN = { selectable: false };
const WHOLE = { maxZoom: 1, padding: "32px" as const };

/** What a person can do on a canvas that is not only for looking. */
export interface Editing {
  add: (kind: Kind, at?: Point) => void;
  move: (places: Map<string, Point>, byKey: boolean) => void;
  connect: (link: Link, outcome?: false) => void;
  remove: (ids: string[], links?: Link[]) => void;
}

interface Props {
  design: Design;
  marks: Map<string, Marks>;
  selected: string[];
  onSelect: (change: (ids: string[]) => string[]) => void;
  editing?: Editing;
  children?: ReactNode;
}

function toggled(ids: string[], id: string, isOn: boolean) {
  const others = ids.filter((other) => other !== id);
  return isOn ? [...others, id] : others;
}

/** Draws a design. It needs a ReactFlowProvider around it. */
export function Canvas({ design, marks, selected, onSelect, editing, children }: Props) {
  const { t } = useTranslation("workflows");
  const flow = useReactFlow();
  const [opening] = useState(() => openingView(design));
  const [dragged, setDragged] = useState<Map<string, Point>>();
  const [selectedLinks, setSelectedLinks] = useState<string[]>([]);
  useSteadyMiddle();

  const plainNodes = useMemo(() => nodesOf(design, marks, t), [design, marks, t]);
  const nodes = useMemo(
    () =>
      plainNodes.map((node) => {
        const { id } = node.data.node;
        if (!selected.includes(id) && !dragged?.has(id)) return node;
        const position = dragged?.get(id) ?? node.position;
        return { ...node, position, selected: selected.includes(id) };
      }),
    [plainNodes, selected, dragged],
  );
  const plainEdges = useMemo(() => edgesOf(design, t), [design, t]);
  const edges = useMemo(
    () => plainEdges.map((it) => (selectedLinks.includes(it.id) ? { ...it, selected: true } : it)),
    [plainEdges, selectedLinks],
  );
  const words = useMemo(
    () => ({
      "node.a11yDescription.default": t(editing ? "canvas.nodeKeys" : "canvas.lookKeys"),
      "node.a11yDescription.keyboardDisabled": t(editing ? "canvas.nodeKeys" : "canvas.lookKeys"),
      "node.a11yDescription.ariaLiveMessage": ({ x, y }: Point) => t("canvas.moved", { x, y }),
      "edge.a11yDescription.default": t("canvas.linkKeys"),
      "controls.ariaLabel": t("canvas.zoom"),
      "controls.zoomIn.ariaLabel": t("canvas.zoomIn"),
      "controls.zoomOut.ariaLabel": t("canvas.zoomOut"),
      "controls.fitView.ariaLabel": t("canvas.fit"),
    }),
    [t, editing],
  );

  function onNodesChange(changes: NodeChangeset<CanvasNode>) {
    const places = new Map<string, Point>();
    let isDragging = false;
    for (const change of changes) {
      if (change.type === "select") {
        onSelect((ids) => toggled(ids, designId(change.id), change.selected));
      } else if (change.type === "position" && change.position) {
        places.set(designId(change.id), change.position);
        isDragging = change.dragging ?? false;
      }
    }
    if (places.size === 0) return;
    setDragged(isDragging ? places : undefined);
    if (!isDragging) editing?.move(places, !dragged);
  }

  function onEdgesChange(changes: EdgeChangeset<CanvasEdge>) {
    for (const change of changes) {
      if (change.type === "select") {
        setSelectedLinks((ids) => toggled(ids, change.id, change.selected));
      }
    }
  }

  function remove(gone: { nodes: CanvasNode[]; edges: CanvasEdge[] }) {
    const ids = gone.nodes.map((node) => node.data.node.id);
    const links = gone.edges.flatMap((edge) => edge.data ?? []);
    if (ids.length + links.length > 0) editing?.remove(ids, links);
    setSelectedLinks([]);
  }

  // React Flow's own Delete would listen on the whole page, and act from behind a dialog.
  function onKeyDown(event: KeyboardEvent<HTMLElement>) {
    const isOnSelected = (event.target as Element).matches(".react-flow__node.selected");
    if (event.key === "Enter" && isOnSelected) focusAside();
    if (event.key !== "Delete" && event.key !== "Backspace") return;
    event.currentTarget.focus();
    remove({ nodes: nodes.filter((it) => it.selected), edges: edges.filter((it) => it.selected) });
  }

  function onDrop(event: DragEvent) {
    event.preventDefault();
    const kind = KINDS.find((kind) => kind === event.dataTransfer.getData(DRAGGED_KIND));
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    if (kind) editing?.add(kind, { x: x - SIZE.width / 2, y: y - SIZE.height / 2 });
  }

  return (
    <div className="min-h-0 grow">
      <ReactFlow
        aria-label={t("canvas.name")}
        tabIndex={-1}
        className="workflow-canvas outline-none"
        {...{ nodes, edges, onNodesChange, onEdgesChange, onKeyDown, onDrop }}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onDragOver={(event) => event.preventDefault()}
        onDelete={remove}
        onConnect={({ source, target, sourceHandle }) => {
          const link = { from: designId(source), to: designId(target) };
          editing?.connect(link, sourceHandle === ELSE ? false : undefined);
        }}
        nodesDraggable={!!editing}
        nodesConnectable={!!editing}
        edgesFocusable={!!editing}
        defaultEdgeOptions={editing ? undefined : ONLY_SHOWN}
        deleteKeyCode={null}
        connectionRadius={48}
        minZoom={0.02}
        maxZoom={1.5}
        fitView
        fitViewOptions={opening}
        ariaLabelConfig={words}
      >
        <Background gap={20} />
        <Controls showInteractive={false} fitViewOptions={WHOLE} />
        {children}
      </ReactFlow>
    </div>
  );
}
