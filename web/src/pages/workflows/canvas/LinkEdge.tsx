import {
  BaseEdge,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  useReactFlow,
} from "@xyflow/react";
import { Scissors } from "lucide-react";
import { useTranslation } from "react-i18next";
import type { CanvasEdge } from "./elements";

function CutButton({ id, x, y }: { id: string; x: number; y: number }) {
  const { t } = useTranslation("workflows");
  const { deleteElements } = useReactFlow();
  return (
    <EdgeLabelRenderer>
      <button
        type="button"
        aria-label={t("canvas.cut")}
        title={t("canvas.cut")}
        className="nopan btn btn-circle btn-xs btn-primary pointer-events-auto absolute z-2000 -translate-1/2"
        style={{ left: x, top: y }}
        onClick={() => void deleteElements({ edges: [{ id }] })}
      >
        <Scissors aria-hidden className="size-3.5" />
      </button>
    </EdgeLabelRenderer>
  );
}

/** A link, with the answer that it is for. Selected, it offers to be cut. */
export function LinkEdge(edge: EdgeProps<CanvasEdge>) {
  const [path, x, y] = getBezierPath(edge);
  return (
    <>
      <BaseEdge path={path} label={edge.data?.outcome} labelX={x} labelY={y} />
      {edge.selected && <CutButton id={edge.id} x={x} y={y} />}
    </>
  );
}
