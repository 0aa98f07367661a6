import { BaseEdge, type EdgeProps, getBezierPath, getSmoothStepPath, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import { GAP } from "./layout";
import type { CanvasEdge } from "./view";

type Props = { edge: EdgeProps<CanvasEdge>; tone?: string; children?: ReactNode };

const ARROW = 5;
const TURN = GAP.x - 12;

/** Returns an edge's SVG path, and the x and y of its middle. */
function pathOf(edge: EdgeProps<CanvasEdge>): readonly [string, number, number, ...number[]] {
  const { sourceX, sourceY, sourcePosition, targetY, targetPosition } = edge;
  if (sourcePosition === Position.Bottom) {
    // An error edge leaves from below, and clears its node before it turns.
    const [rest, x, y] = pathOf({
      ...edge,
      sourceX: sourceX + 32,
      sourceY: sourceY + 12,
      sourcePosition: Position.Right,
    });
    return [`M${sourceX} ${sourceY}q0 12 12 12L${rest.slice(1)}`, x, y];
  }
  const [targetX, lane] = [edge.targetX - ARROW, edge.data?.lane];
  const ends = { sourceX, sourceY, sourcePosition, targetX, targetY, targetPosition };
  if (targetX < sourceX - 20) return getSmoothStepPath({ ...ends, borderRadius: 14, offset: 16, centerY: lane });
  if (lane === undefined || targetX - sourceX < 2 * TURN) return getBezierPath(ends);
  const bend = (x: number, from: number, to: number) =>
    `C${x + TURN / 2} ${from} ${x + TURN / 2} ${to} ${x + TURN} ${to}`;
  const path = `M${sourceX} ${sourceY}${bend(sourceX, sourceY, lane)}H${targetX - TURN}${bend(targetX - TURN, lane, targetY)}`;
  return [path, (sourceX + targetX) / 2, lane] as const;
}

/** Draws an edge with its arrowhead, and puts `children` at its middle. */
export function EdgeLine({ edge, tone, children }: Props) {
  const [path, x, y] = pathOf(edge);
  return (
    <g className="q-link-line" data-tone={tone}>
      <BaseEdge path={path} />
      <path className="q-arrow" d={`M${edge.targetX + 1} ${edge.targetY}l-7 -4v8z`} />
      {children && (
        <foreignObject x={x - 28} y={y - 14} width={56} height={28}>
          {children}
        </foreignObject>
      )}
    </g>
  );
}
