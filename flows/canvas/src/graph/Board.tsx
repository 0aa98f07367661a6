import { Background, MiniMap, Panel, ReactFlow, type ReactFlowProps, useReactFlow } from "@xyflow/react";
import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { IconButton } from "../ui/Button";
import { FIT, openingViewport } from "./camera";
import type { Card, Link } from "./view";

type Props = ReactFlowProps<Card, Link> & {
  nodes: Card[];
  /** The node to open on, if the graph is too large to read whole. */
  focus?: string | null;
  tools?: ReactNode;
};

/** Past this many nodes, those out of sight are not drawn. */
const MANY = 80;

export function Board({ focus, tools, children, ...rest }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<DOMRect>();
  useLayoutEffect(() => setSize(frame.current?.getBoundingClientRect()), []);
  return (
    <div className="q-board" ref={frame}>
      {size && (
        <Opened size={size} focus={focus} {...rest}>
          <Background gap={20} size={1.4} />
          {rest.nodes.length > 1 && <MiniMap pannable zoomable nodeBorderRadius={12} style={MINIMAP} />}
          <Tools>{tools}</Tools>
          {children}
        </Opened>
      )}
    </div>
  );
}

const MINIMAP = { width: 160, height: 100 };

function Opened({ size, focus, ...rest }: Props & { size: DOMRect }) {
  const [viewport] = useState(() => openingViewport(rest.nodes, size, focus));
  return (
    <ReactFlow
      defaultViewport={viewport}
      minZoom={0.05}
      maxZoom={1.75}
      panOnScroll
      zoomOnDoubleClick={false}
      deleteKeyCode={null}
      onlyRenderVisibleElements={rest.nodes.length > MANY}
      attributionPosition="bottom-center"
      {...rest}
    />
  );
}

function Tools({ children }: { children: ReactNode }) {
  const flow = useReactFlow();
  return (
    <Panel position="bottom-left" className="q-tools">
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => void flow.zoomOut()} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => void flow.zoomIn()} />
      <IconButton icon={Maximize} label="Fit to view" onClick={() => void flow.fitView(FIT)} />
      {children}
    </Panel>
  );
}
