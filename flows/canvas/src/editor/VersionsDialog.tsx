import { type EdgeProps, type NodeProps, ReactFlowProvider, useNodesState } from "@xyflow/react";
import { useState } from "react";
import { usePages } from "../api/hooks";
import type { Version } from "../api/types";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { configOf } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { NodeCard } from "../graph/NodeCard";
import { type CanvasEdge, type CanvasNode, viewOf } from "../graph/view";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { JsonView } from "../ui/JsonView";
import { Time } from "../ui/Time";
import { showToast } from "../ui/Toasts";
import { draftOf, updateDraft, useEditor } from "./store";

const NODE_COMPONENTS = { card: ({ data }: NodeProps<CanvasNode>) => <NodeCard {...data} /> };
const EDGE_COMPONENTS = { line: (edge: EdgeProps<CanvasEdge>) => <EdgeLine edge={edge} /> };

export function VersionsDialog({ onClose }: { onClose: () => void }) {
  const { flow, readOnly } = useEditor.getState();
  const { rows, error, loadMore } = usePages<Version>(`/flows/${flow.id}/versions?limit=20`);
  const [picked, setPicked] = useState<Version>();
  const shown = picked ?? rows?.[0];
  function restore(version: Version) {
    updateDraft(draftOf(version));
    showToast(`Version ${version.version} is in the editor. Save to keep it.`);
    onClose();
  }
  return (
    <Dialog title="Versions" wide onClose={onClose}>
      {error && <Alert tone="error">{error.message}</Alert>}
      <div className="q-versions">
        <nav aria-label="Versions">
          {rows?.map((version) => (
            <button
              type="button"
              key={version.version}
              aria-current={version === shown}
              onClick={() => setPicked(version)}
            >
              <strong>Version {version.version}</strong>
              <small>
                <Time at={version.created_at} /> {version.created_by && `· ${version.created_by}`}
              </small>
            </button>
          ))}
          {loadMore && <Button onClick={loadMore}>Show older</Button>}
        </nav>
        {shown && (
          <ReactFlowProvider key={shown.version}>
            <Preview version={shown} />
          </ReactFlowProvider>
        )}
      </div>
      {shown && !readOnly && (
        <footer>
          <Button variant="primary" onClick={() => restore(shown)}>
            Restore version {shown.version}
          </Button>
        </footer>
      )}
    </Dialog>
  );
}

function Preview({ version }: { version: Version }) {
  const [view] = useState(() => viewOf(readAndLayOut(version.flow_data)));
  const [nodes, , onChange] = useNodesState(view.nodes);
  const selected = nodes.find((node) => node.selected);
  return (
    <div className="q-preview">
      <Canvas
        id="version"
        nodes={nodes}
        edges={view.edges}
        nodeTypes={NODE_COMPONENTS}
        edgeTypes={EDGE_COMPONENTS}
        nodesDraggable={false}
        onNodesChange={onChange}
      />
      {selected && <JsonView value={configOf(selected.data.node)} empty="It has no settings." />}
    </div>
  );
}
