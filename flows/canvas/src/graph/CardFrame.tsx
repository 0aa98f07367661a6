import { Handle, Position, useNodeConnections, useUpdateNodeInternals } from "@xyflow/react";
import { type ReactNode, useEffect, useRef } from "react";
import { asText } from "../api/json";
import type { HandleName } from "../api/types";
import { type GraphNode, labelOf } from "./graph";
import { KindIcon } from "./KindIcon";
import { ERROR, handlesOf, isStart, kindOf, summaryOf } from "./kinds";
import { handleId, handleName } from "./view";

type Props = {
  node: GraphNode;
  connectable?: boolean;
  /** A status or a severity, which colours the border. */
  tone?: string;
  corner?: ReactNode;
  /** Hangs below the card, and does not change its size. */
  children?: ReactNode;
};

export function CardFrame({ node, connectable = false, tone, corner, children }: Props) {
  const used = useNodeConnections({ handleType: "source" }).map((link) => handleName(link.sourceHandle));
  const own = handlesOf(node);
  // An edge is drawn only from a handle, so one that the node lacks is drawn too, marked as wrong.
  const handles = [...new Set([...own, ...used])].filter((handle) => handle !== ERROR);
  useMeasuredAgain(node.id, JSON.stringify(handles));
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
        {handles.includes(null) && way(null)}
      </div>
      <p title={summary}>{summary}</p>
      {handles.filter(Boolean).map((handle) => (
        <div key={handle} className="q-card-way" data-wrong={!own.includes(handle)}>
          <span>{handle}</span>
          {way(handle)}
        </div>
      ))}
      <div className="q-card-error" data-used={used.includes(ERROR)} data-offered={connectable && !isStart(node)}>
        <span>error</span>
        {way(ERROR, Position.Bottom)}
      </div>
      {corner && <div className="q-card-corner">{corner}</div>}
      {children}
    </div>
  );
}

/** React Flow measures handles when a node is first drawn, and must be told when they change. */
function useMeasuredAgain(id: string, handles: string) {
  const measure = useUpdateNodeInternals();
  const measured = useRef(handles);
  useEffect(() => {
    if (measured.current !== handles) measure(id);
    measured.current = handles;
  }, [id, handles, measure]);
}
