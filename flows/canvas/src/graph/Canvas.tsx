import { Background, MiniMap, Panel, ReactFlow, type ReactFlowProps, useReactFlow } from "@xyflow/react";
import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { IconButton } from "../ui/Button";
import type { CanvasEdge, CanvasNode } from "./view";
import { FIT_VIEW, initialViewport } from "./viewport";

type Props = ReactFlowProps<CanvasNode, CanvasEdge> & {
  nodes: CanvasNode[];
  /** The canvas opens on this node if the whole graph is too large to read. */
  focus?: string | null;
  tools?: ReactNode;
};

/** In a graph with more nodes than this, only the visible ones are rendered. */
const MANY_NODES = 80;

export function Canvas({ focus, tools, children, ...rest }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<DOMRect>();
  useLayoutEffect(() => setSize(frame.current?.getBoundingClientRect()), []);
  return (
    <div className="q-canvas" ref={frame}>
      {size && (
        <SizedReactFlow size={size} focus={focus} {...rest}>
          <Background gap={20} size={1.4} />
          {rest.nodes.length > 1 && <MiniMap pannable zoomable nodeBorderRadius={12} style={MINIMAP} />}
          <CanvasControls>{tools}</CanvasControls>
          {children}
        </SizedReactFlow>
      )}
    </div>
  );
}

const MINIMAP = { width: 160, height: 100 };

function SizedReactFlow({ size, focus, ...rest }: Props & { size: DOMRect }) {
  const [viewport] = useState(() => initialViewport(rest.nodes, size, focus));
  return (
    <ReactFlow
      defaultViewport={viewport}
      minZoom={0.05}
      maxZoom={1.75}
      panOnScroll
      zoomOnDoubleClick={false}
      deleteKeyCode={null}
      onlyRenderVisibleElements={rest.nodes.length > MANY_NODES}
      attributionPosition="bottom-center"
      {...rest}
    />
  );
}

function CanvasControls({ children }: { children: ReactNode }) {
  const reactFlow = useReactFlow();
  return (
    <Panel position="bottom-left" className="q-tools">
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => void reactFlow.zoomOut()} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => void reactFlow.zoomIn()} />
      <IconButton icon={Maximize} label="Fit to view" onClick={() => void reactFlow.fitView(FIT_VIEW)} />
      {children}
    </Panel>
  );
}
