import { type Rect, useStoreApi, type Viewport } from "@xyflow/react";
import { useEffect } from "react";
import { CARD, heightOf } from "./layout";
import { isStart } from "./nodeTypes";
import { NOTE, type Note } from "./notes";
import type { CanvasNode } from "./view";

export const FIT_VIEW = { padding: 0.08, maxZoom: 1, duration: 200 };

const MARGIN = 32;
const MIN_READABLE_ZOOM = 0.55;
const CLOSE_UP_ZOOM = 0.85;

export function boundsOf(nodes: CanvasNode[], notes: Note[]): Rect {
  const boxes = [
    ...nodes.map(({ position, data }) => ({ ...position, width: CARD.width, height: heightOf(data.node) })),
    ...notes.map(({ position }) => ({ ...position, ...NOTE })),
  ];
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

/** Fits the whole graph if it stays readable, or else zooms in on the focused node or on Start. */
export function initialViewport(
  nodes: CanvasNode[],
  notes: Note[],
  { width, height }: DOMRect,
  focus?: string | null,
): Viewport {
  const anchor = nodes.find((node) => node.id === focus) ?? nodes.find((node) => isStart(node.data.node)) ?? nodes[0];
  if (!anchor) return { x: 0, y: 0, zoom: 1 };
  const { x: left, y: top, ...size } = boundsOf(nodes, notes);
  const [right, bottom] = [left + size.width, top + size.height];
  const fit = Math.min(1, (width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / (bottom - top));
  if (fit >= MIN_READABLE_ZOOM) {
    return { x: (width - (left + right) * fit) / 2, y: (height - (top + bottom) * fit) / 2, zoom: fit };
  }
  const centred = width / 2 - (anchor.position.x + CARD.width / 2) * CLOSE_UP_ZOOM;
  const x = Math.min(MARGIN - left * CLOSE_UP_ZOOM, Math.max(centred, width - MARGIN - right * CLOSE_UP_ZOOM));
  return { x, y: height / 2 - (anchor.position.y + CARD.head / 2) * CLOSE_UP_ZOOM, zoom: CLOSE_UP_ZOOM };
}

/** Pans to the node with this id if it is out of view, each time that the id changes. */
export function usePanIntoView(id?: string | null) {
  const store = useStoreApi();
  useEffect(() => {
    if (!id) return;
    // React Flow knows a node that was just added only a frame later.
    const frame = requestAnimationFrame(() => {
      const { nodeLookup, transform, domNode, panBy } = store.getState();
      const node = nodeLookup.get(id);
      if (!node || !domNode) return;
      const [x, y, zoom] = transform;
      const shift = (start: number, length: number, room: number) => {
        const margin = Math.min(3 * MARGIN, (room - length) / 2);
        return start < 0 ? margin - start : start + length > room ? room - margin - start - length : 0;
      };
      void panBy({
        x: shift(x + node.position.x * zoom, CARD.width * zoom, domNode.clientWidth),
        y: shift(y + node.position.y * zoom, (node.measured.height ?? CARD.head) * zoom, domNode.clientHeight),
      });
    });
    return () => cancelAnimationFrame(frame);
  }, [id, store]);
}
