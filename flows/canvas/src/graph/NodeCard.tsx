import { Handle, Position } from "@xyflow/react";
import type { ReactNode } from "react";
import { asText } from "../api/json";
import type { HandleName } from "../api/types";
import { labelOf } from "./graph";
import { handleId, rowsOf } from "./handles";
import { NodeTypeIcon } from "./NodeTypeIcon";
import { ERROR_HANDLE, handlesOf, isStart, nodeTypeOf, summaryOf } from "./nodeTypes";
import type { NodeData } from "./view";

type Props = NodeData & {
  connectable?: boolean;
  /** The tone is a status or a severity, and colours the card's border. */
  tone?: string;
  corner?: ReactNode;
  /** The body takes the place of the line that sums up the node's settings. */
  body?: ReactNode;
  /** The children hang below the card, and do not change its size. */
  children?: ReactNode;
};

export function NodeCard({ node, handles, connectable = false, tone, corner, body, children }: Props) {
  const own = handlesOf(node);
  const sourceHandle = (handle: HandleName, position = Position.Right) => (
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
        <NodeTypeIcon nodeType={nodeTypeOf(node)} />
        <div>
          <strong title={labelOf(node)}>{labelOf(node)}</strong>
          <small>{asText(node.type)}</small>
        </div>
        {handles.includes(null) && sourceHandle(null)}
      </div>
      {body || <p title={summary}>{summary}</p>}
      {rowsOf(handles).map((handle) => (
        <div key={handle} className="q-card-handle" data-wrong={!own.includes(handle)}>
          <span>{handle}</span>
          {sourceHandle(handle)}
        </div>
      ))}
      <div
        className="q-card-error"
        data-used={handles.includes(ERROR_HANDLE)}
        data-offered={connectable && !isStart(node)}
      >
        <span>on error</span>
        {sourceHandle(ERROR_HANDLE, Position.Bottom)}
      </div>
      {corner && <div className="q-card-corner">{corner}</div>}
      {children}
    </div>
  );
}
