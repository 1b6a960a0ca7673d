/** What part of a design the canvas shows. */

import { useReactFlow, useReactFlowStoreApi } from "@xyflow/react";
import { useEffect } from "react";
import type { Design, Point } from "../design/document";
import { placeOf, SIZE } from "../design/layout";
import { flowId } from "./elements";

const LEGIBLE = { width: 1600, height: 1100 };

/** Fits a design in, or as much around its top as can still be read. */
export function openingView(design: Design) {
  const nodes = design.nodes.map((node) => ({ id: flowId(node.id), x: 0, y: 0, ...placeOf(node) }));
  const [top] = nodes.sort((a, b) => a.y - b.y);
  const near = nodes.filter(
    ({ x, y }) => top && y - top.y < LEGIBLE.height && Math.abs(x - top.x) < LEGIBLE.width / 2,
  );
  return { nodes: near, maxZoom: 1, padding: "32px" as const };
}

/** Keeps what is in the middle there as the window's width changes, as when a phone is turned. */
export function useSteadyMiddle() {
  const { getViewport, setViewport } = useReactFlow();
  const { viewportStore } = useReactFlowStoreApi();
  useEffect(
    () =>
      viewportStore.subscribe(({ width }, before) => {
        if (width === before.width || before.width === 0) return;
        const viewport = getViewport();
        void setViewport({ ...viewport, x: viewport.x + (width - before.width) / 2 });
      }),
    [viewportStore, getViewport, setViewport],
  );
}

export function useView() {
  const flow = useReactFlow();
  const { viewportStore } = useReactFlowStoreApi();
  function inView() {
    const { transform, width, height } = viewportStore.getState();
    const [left, top, zoom] = transform;
    return { x: -left / zoom, y: -top / zoom, width: width / zoom, height: height / zoom, zoom };
  }
  return {
    /** Gives the place of a node that would stand in the middle. */
    middle(): Point {
      const { x, y, width, height } = inView();
      return { x: x + (width - SIZE.width) / 2, y: y + (height - SIZE.height) / 2 };
    },
    /** Pans to a node's place, unless all of it is in view. */
    reveal(place: Point | undefined) {
      if (!place) return;
      const { x, y, width, height, zoom } = inView();
      const fitsAcross = place.x >= x && place.x + SIZE.width <= x + width;
      const fitsDown = place.y >= y && place.y + SIZE.height <= y + height;
      if (fitsAcross && fitsDown) return;
      void flow.setCenter(place.x + SIZE.width / 2, place.y + SIZE.height / 2, { zoom });
    },
    open: (design: Design) => void flow.fitView(openingView(design)),
  };
}
