import {
  Background,
  getViewportForBounds,
  MiniMap,
  Panel,
  ReactFlow,
  type ReactFlowProps,
  useReactFlow,
  useStoreApi,
} from "@xyflow/react";
import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { IconButton } from "../ui/Button";
import { type NoteHandler, NoteLayer } from "./NoteLayer";
import type { Note } from "./notes";
import type { CanvasEdge, CanvasNode } from "./view";
import { boundsOf, FIT_VIEW, initialViewport } from "./viewport";

type Props = ReactFlowProps<CanvasNode, CanvasEdge> & {
  nodes: CanvasNode[];
  /** The canvas opens on this node if the whole graph is too large to read. */
  focus?: string | null;
  tools?: ReactNode;
  notes?: Note[];
  onNoteChange?: NoteHandler;
};

/** In a graph with more nodes than this, only the visible ones are rendered. */
const MANY_NODES = 80;

export function Canvas({ focus, tools, notes = [], onNoteChange, children, ...rest }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<DOMRect>();
  useLayoutEffect(() => setSize(frame.current?.getBoundingClientRect()), []);
  return (
    <div className="q-canvas" ref={frame}>
      {size && (
        <SizedReactFlow size={size} focus={focus} notes={notes} {...rest}>
          <Background gap={20} size={1.4} />
          {rest.nodes.length > 1 && <MiniMap pannable zoomable nodeBorderRadius={12} style={MINIMAP} />}
          <NoteLayer notes={notes} onChange={onNoteChange} />
          <CanvasControls notes={notes}>{tools}</CanvasControls>
          {children}
        </SizedReactFlow>
      )}
    </div>
  );
}

const MINIMAP = { width: 160, height: 100 };

function SizedReactFlow({ size, focus, notes = [], ...rest }: Props & { size: DOMRect }) {
  const [viewport] = useState(() => initialViewport(rest.nodes, notes, size, focus));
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

function CanvasControls({ notes, children }: { notes: Note[]; children: ReactNode }) {
  const reactFlow = useReactFlow<CanvasNode>();
  const store = useStoreApi();
  function fit() {
    const { width, height, minZoom } = store.getState();
    const bounds = boundsOf(reactFlow.getNodes(), notes);
    const viewport = getViewportForBounds(bounds, width, height, minZoom, FIT_VIEW.maxZoom, FIT_VIEW.padding);
    if (Number.isFinite(bounds.x)) void reactFlow.setViewport(viewport, { duration: FIT_VIEW.duration });
  }
  return (
    <Panel position="bottom-left" className="q-tools">
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => void reactFlow.zoomOut()} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => void reactFlow.zoomIn()} />
      <IconButton icon={Maximize} label="Fit to view" onClick={fit} />
      {children}
    </Panel>
  );
}
