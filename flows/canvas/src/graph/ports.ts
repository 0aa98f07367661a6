/** Where a card's handles are, as styles/board.css draws them. Knowing it saves drawing every card to measure it. */

import { type NodeHandle, Position } from "@xyflow/react";
import type { HandleName } from "../api/types";
import { ERROR } from "./kinds";
import { CARD } from "./layout";

export const INLET_Y = 25;
const DOT = 10;
const ERROR_X = 173;

// React Flow takes a null handle to mean "the first", so the ordinary one needs an id too.
export const handleId = (handle: HandleName) => `out:${handle ?? ""}`;
export const handleName = (id?: string | null): HandleName => id?.slice("out:".length) || null;

/** The handles that have a row of their own on the card. */
export const rowsOf = (ways: HandleName[]) => ways.filter((way) => way && way !== ERROR);

export const cardHeight = (ways: HandleName[]) => CARD.head + CARD.row * rowsOf(ways).length;

export function outletY(ways: HandleName[], way: HandleName): number {
  if (way === ERROR) return cardHeight(ways) - 1;
  return way ? CARD.head + 6 + CARD.row * rowsOf(ways).indexOf(way) : INLET_Y;
}

export function portsOf(ways: HandleName[]): NodeHandle[] {
  const outlets = [...new Set([...ways, ERROR])].map((way): NodeHandle => {
    const [position, x] = way === ERROR ? [Position.Bottom, ERROR_X] : [Position.Right, CARD.width - 1];
    return {
      type: "source",
      id: handleId(way),
      position,
      x: x - DOT / 2,
      y: outletY(ways, way) - DOT / 2,
      width: DOT,
      height: DOT,
    };
  });
  return [{ type: "target", position: Position.Left, x: -1, y: INLET_Y - 7, width: 4, height: 14 }, ...outlets];
}
