/** An edge that would pass behind a card runs along a free lane above or below it instead. */

import { type GraphEdge, handleOf } from "./graph";
import { CARD } from "./layout";
import { cardHeight, INLET_Y, outletY } from "./ports";
import type { CardData } from "./view";

export type Box = CardData & { left: number; right: number; top: number; bottom: number };

const CLEARANCE = 18;

/** Each card with the room that edges keep from it, topmost first. */
export function boxesOf(cards: CardData[]): Box[] {
  const boxes = cards.map(({ node, ways }) => {
    const { x, y } = node.position;
    return { node, ways, left: x, right: x + CARD.width, top: y - CLEARANCE, bottom: y + cardHeight(ways) + CLEARANCE };
  });
  return boxes.sort((a, b) => a.top - b.top);
}

const below = (y: number, boxes: Box[]) =>
  boxes.reduce((at, box) => (box.top < at && at < box.bottom ? box.bottom : at), y);

const above = (y: number, boxes: Box[]) =>
  boxes
    .toSorted((a, b) => b.bottom - a.bottom)
    .reduce((at, box) => (box.top < at && at < box.bottom ? box.top : at), y);

/** The lane's height, or undefined where a plain curve is clear. An edge that leads back always has a lane. */
export function laneOf(edge: GraphEdge, from: Box, to: Box, boxes: Box[]): number | undefined {
  if (to.left < from.right) {
    const passed = boxes.filter((box) => box.right > to.left && box.left < from.right);
    return below(to.top > from.bottom ? from.bottom : Math.max(from.bottom, to.bottom), passed);
  }
  if (to.left - from.right < CARD.width) return undefined;
  const [start, end] = [from.node.position.y + outletY(from.ways, handleOf(edge)), to.node.position.y + INLET_Y];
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
