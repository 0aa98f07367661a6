import { X } from "lucide-react";
import type { ReactNode } from "react";
import { asText } from "../api/json";
import { IconButton } from "../ui/Button";
import { type GraphNode, labelOf } from "./graph";
import { KindIcon } from "./KindIcon";
import { kindOf } from "./kinds";

export function NodeHeading({
  node,
  onClose,
  children,
}: {
  node: GraphNode;
  onClose: () => void;
  children?: ReactNode;
}) {
  return (
    <header>
      <KindIcon kind={kindOf(node)} />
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
