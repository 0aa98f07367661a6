import { useStoreApi, type Viewport } from "@xyflow/react";
import { useEffect } from "react";
import { isStart } from "./kinds";
import { CARD, heightOf } from "./layout";
import type { Card } from "./view";

export const FIT = { padding: 0.08, maxZoom: 1, duration: 200 };

const MARGIN = 32;
const LEAST_READABLE = 0.55;
const CLOSE_UP = 0.85;

/** The whole graph if it can be read so, or else a close-up of the focus or of Start. */
export function openingViewport(cards: Card[], { width, height }: DOMRect, focus?: string | null): Viewport {
  const anchor = cards.find((card) => card.id === focus) ?? cards.find((card) => isStart(card.data.node)) ?? cards[0];
  if (!anchor) return { x: 0, y: 0, zoom: 1 };
  const left = Math.min(...cards.map((card) => card.position.x));
  const right = Math.max(...cards.map((card) => card.position.x + CARD.width));
  const top = Math.min(...cards.map((card) => card.position.y));
  const bottom = Math.max(...cards.map((card) => card.position.y + heightOf(card.data.node)));
  const fit = Math.min(1, (width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / (bottom - top));
  if (fit >= LEAST_READABLE) {
    return { x: (width - (left + right) * fit) / 2, y: (height - (top + bottom) * fit) / 2, zoom: fit };
  }
  const centred = width / 2 - (anchor.position.x + CARD.width / 2) * CLOSE_UP;
  const x = Math.min(MARGIN - left * CLOSE_UP, Math.max(centred, width - MARGIN - right * CLOSE_UP));
  return { x, y: height / 2 - (anchor.position.y + CARD.head / 2) * CLOSE_UP, zoom: CLOSE_UP };
}

/** Pans to a node that is out of sight, whenever another is named. */
export function useInSight(id?: string | null) {
  const store = useStoreApi();
  useEffect(() => {
    if (!id) return;
    // A frame later React Flow knows a node that was just added.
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
