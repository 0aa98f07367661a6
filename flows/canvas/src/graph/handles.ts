/** This module computes where styles/canvas.css puts a node's handles, so that no node is rendered to be measured. */

import { type NodeHandle, Position } from "@xyflow/react";
import type { HandleName } from "../api/types";
import { CARD } from "./layout";
import { ERROR_HANDLE } from "./nodeTypes";

export const TARGET_Y = 25;
const DOT = 10;
const ERROR_X = 173;

// React Flow takes a null handle to mean "the first", so the ordinary one needs an id too.
export const handleId = (handle: HandleName) => `out:${handle ?? ""}`;
export const handleName = (id?: string | null): HandleName => id?.slice("out:".length) || null;

/** Lists the handles that have a row of their own on the node's card. */
export const rowsOf = (handles: HandleName[]) => handles.filter((handle) => handle && handle !== ERROR_HANDLE);

export const cardHeight = (handles: HandleName[]) => CARD.head + CARD.row * rowsOf(handles).length;

export function sourceY(handles: HandleName[], handle: HandleName): number {
  if (handle === ERROR_HANDLE) return cardHeight(handles) - 1;
  return handle ? CARD.head + 6 + CARD.row * rowsOf(handles).indexOf(handle) : TARGET_Y;
}

export function handleBounds(handles: HandleName[]): NodeHandle[] {
  const sources = [...new Set([...handles, ERROR_HANDLE])].map((handle): NodeHandle => {
    const [position, x] = handle === ERROR_HANDLE ? [Position.Bottom, ERROR_X] : [Position.Right, CARD.width - 1];
    return {
      type: "source",
      id: handleId(handle),
      position,
      x: x - DOT / 2,
      y: sourceY(handles, handle) - DOT / 2,
      width: DOT,
      height: DOT,
    };
  });
  return [{ type: "target", position: Position.Left, x: -1, y: TARGET_Y - 7, width: 4, height: 14 }, ...sources];
}
