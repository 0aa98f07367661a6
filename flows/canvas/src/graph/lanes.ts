/** An edge that would pass behind a card runs along a free lane above or below it instead. */

import { type GraphEdge, handleOf } from "./graph";
import { cardHeight, sourceY, TARGET_Y } from "./handles";
import { CARD } from "./layout";
import type { NodeData } from "./view";

export type Box = NodeData & { left: number; right: number; top: number; bottom: number };

const CLEARANCE = 18;

/** Returns the box that edges must keep out of around each node, the topmost first. */
export function boxesOf(nodes: NodeData[]): Box[] {
  const boxes = nodes.map((data) => {
    const [{ x, y }, height] = [data.node.position, cardHeight(data.handles)];
    return { ...data, left: x, right: x + CARD.width, top: y - CLEARANCE, bottom: y + height + CLEARANCE };
  });
  return boxes.sort((a, b) => a.top - b.top);
}

const below = (y: number, boxes: Box[]) =>
  boxes.reduce((at, box) => (box.top < at && at < box.bottom ? box.bottom : at), y);

const above = (y: number, boxes: Box[]) =>
  boxes
    .toSorted((a, b) => b.bottom - a.bottom)
    .reduce((at, box) => (box.top < at && at < box.bottom ? box.top : at), y);

/** Returns the y of an edge's lane, or undefined if a plain curve is clear. An edge that leads back always has one. */
export function laneOf(edge: GraphEdge, from: Box, to: Box, boxes: Box[]): number | undefined {
  if (to.left < from.right) {
    const passed = boxes.filter((box) => box.right > to.left && box.left < from.right);
    return below(to.top > from.bottom ? from.bottom : Math.max(from.bottom, to.bottom), passed);
  }
  if (to.left - from.right < CARD.width) return undefined;
  const [start, end] = [from.node.position.y + sourceY(from.handles, handleOf(edge)), to.node.position.y + TARGET_Y];
  const curveAt = (x: number) => {
    const t = Math.min(1, Math.max(0, (x - from.right) / (to.left - from.right)));
    return start + (end - start) * t * t * (3 - 2 * t);
  };
  const passed = boxes.filter((box) => box.left > from.right && box.right < to.left);
  const isHit = ({ left, right, top, bottom }: Box) =>
    Math.min(curveAt(left), curveAt(right)) < bottom - 8 && Math.max(curveAt(left), curveAt(right)) > top + 8;
  if (!passed.some(isHit)) return undefined;
  const [up, down] = [above(start, passed), below(start, passed)];
  return start - up < down - start ? up : down;
}
