import { X } from "lucide-react";
import type { ReactNode } from "react";
import { asText } from "../api/json";
import { IconButton } from "../ui/Button";
import { type GraphNode, labelOf } from "./graph";
import { NodeTypeIcon } from "./NodeTypeIcon";
import { nodeTypeOf } from "./nodeTypes";

type Props = { node: GraphNode; onClose: () => void; children?: ReactNode };

export function NodeHeading({ node, onClose, children }: Props) {
  return (
    <header>
      <NodeTypeIcon nodeType={nodeTypeOf(node)} />
      <div>
        <h2>{labelOf(node)}</h2>
        <small>
          {asText(node.type)} · <code>{node.id}</code>
        </small>
      </div>
      {children}
      <IconButton icon={X} label="Close the panel" onClick={onClose} />
    </header>
  );
}
