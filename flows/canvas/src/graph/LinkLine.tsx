import { BaseEdge, type EdgeProps, getBezierPath, getSmoothStepPath } from "@xyflow/react";
import type { ReactNode } from "react";
import { CARD } from "./layout";
import type { Link } from "./view";

type Props = { link: EdgeProps<Link>; tone?: string; children?: ReactNode };

/** An edge that leads back goes round below the cards. `children` sit at its middle. */
export function LinkLine({ link, tone, children }: Props) {
  const { sourceX, sourceY, sourcePosition, targetY, targetPosition } = link;
  const ends = { sourceX, sourceY, sourcePosition, targetX: link.targetX - 5, targetY, targetPosition };
  const [path, x, y] =
    link.targetX < sourceX - 20
      ? getSmoothStepPath({
          ...ends,
          borderRadius: 14,
          offset: 18,
          centerY: Math.max(sourceY, targetY) + CARD.head + 24,
        })
      : getBezierPath(ends);
  return (
    <g className="q-link-line" data-tone={tone}>
      <BaseEdge path={path} />
      <path className="q-arrow" d={`M${link.targetX + 1} ${targetY}l-7 -4v8z`} />
      {children && (
        <foreignObject x={x - 28} y={y - 14} width={56} height={28}>
          {children}
        </foreignObject>
      )}
    </g>
  );
}
