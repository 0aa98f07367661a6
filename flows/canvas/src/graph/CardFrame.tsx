import { Handle, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import { asText } from "../api/json";
import type { HandleName } from "../api/types";
import { labelOf } from "./graph";
import { KindIcon } from "./KindIcon";
import { ERROR, handlesOf, isStart, kindOf, summaryOf } from "./kinds";
import { handleId, rowsOf } from "./ports";
import type { CardData } from "./view";

type Props = CardData & {
  connectable?: boolean;
  /** A status or a severity, which colours the border. */
  tone?: string;
  corner?: ReactNode;
  /** Hangs below the card, and does not change its size. */
  children?: ReactNode;
};

export function CardFrame({ node, ways, connectable = false, tone, corner, children }: Props) {
  const own = handlesOf(node);
  const way = (handle: HandleName, position = Position.Right) => (
    <Handle type="source" id={handleId(handle)} position={position} isConnectable={connectable} />
  );
  const summary = summaryOf(node);
  return (
    <div className="q-card" data-tone={tone}>
      <div className="q-card-head">
        <Handle
          type="target"
          position={Position.Left}
          isConnectable={connectable && !isStart(node)}
          data-unused={isStart(node)}
        />
        <KindIcon kind={kindOf(node)} />
        <div>
          <strong title={labelOf(node)}>{labelOf(node)}</strong>
          <small>{asText(node.type)}</small>
        </div>
        {ways.includes(null) && way(null)}
      </div>
      <p title={summary}>{summary}</p>
      {rowsOf(ways).map((handle) => (
        <div key={handle} className="q-card-way" data-wrong={!own.includes(handle)}>
          <span>{handle}</span>
          {way(handle)}
        </div>
      ))}
      <div className="q-card-error" data-used={ways.includes(ERROR)} data-offered={connectable && !isStart(node)}>
        <span>on error</span>
        {way(ERROR, Position.Bottom)}
      </div>
      {corner && <div className="q-card-corner">{corner}</div>}
      {children}
    </div>
  );
}
