/** A card may grow downward as far as the next card or edge. This module finds how far that is. */

import { handleOf } from "./graph";
import { cardHeight, sourceY, TARGET_Y } from "./handles";
import { CARD, GAP } from "./layout";
import { ERROR_HANDLE } from "./nodeTypes";
import type { CanvasEdge, CanvasNode, View } from "./view";

type Area = { left: number; right: number; top: number; bottom: number };

/** This leaves space for the label that sits on the top edge of the card below. */
const CLEARANCE = 18;
const CURVE_PIECES = 8;

const areaOf = (xs: number[], ys: number[]): Area => ({
  left: Math.min(...xs),
  right: Math.max(...xs),
  top: Math.min(...ys),
  bottom: Math.max(...ys),
});

const cardArea = ({ position: { x, y }, data }: CanvasNode) =>
  areaOf([x, x + CARD.width], [y, y + cardHeight(data.handles)]);

/** Returns rectangles that together hold an edge's path. */
function edgeAreas({ data }: CanvasEdge, from?: CanvasNode, to?: CanvasNode): Area[] {
  if (!data || !from || !to) return [];
  const [x1, y1] = [from.position.x + CARD.width, from.position.y + sourceY(from.data.handles, handleOf(data.edge))];
  const [x2, y2, lane] = [to.position.x, to.position.y + TARGET_Y, data.lane];
  if (lane === undefined) {
    // The curve is a cubic Bézier whose control points lie halfway across.
    const x = (t: number) => x1 + (x2 - x1) * t * (1.5 - 1.5 * t + t * t);
    const y = (t: number) => y1 + (y2 - y1) * t * t * (3 - 2 * t);
    const pieces = Array.from({ length: CURVE_PIECES }, (_, index) => [
      index / CURVE_PIECES,
      (index + 1) / CURVE_PIECES,
    ]);
    return pieces.map((ends) => areaOf(ends.map(x), ends.map(y)));
  }
  return [areaOf([x1, x1 + GAP.x], [y1, lane]), areaOf([x1, x2], [lane]), areaOf([x2 - GAP.x, x2], [lane, y2])];
}

/** Returns the height that is free below a node's card. There is none if an error edge leaves from there. */
export function roomBelow(id: string, { nodes, edges }: View): number {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const node = byId.get(id);
  if (!node || node.data.handles.includes(ERROR_HANDLE)) return 0;
  const card = cardArea(node);
  const inTheWay = [
    ...nodes.map(cardArea),
    ...edges.flatMap((edge) => edgeAreas(edge, byId.get(edge.source), byId.get(edge.target))),
  ].filter(({ left, right, bottom }) => left < card.right && right > card.left && bottom > card.bottom);
  const nearest = inTheWay.reduce((y, { top }) => Math.min(y, top), Number.POSITIVE_INFINITY);
  return Math.max(0, nearest - CLEARANCE - card.bottom);
}
