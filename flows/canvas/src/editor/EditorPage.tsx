import { ReactFlowProvider } from "@xyflow/react";
import { Plus } from "lucide-react";
import { useShallow } from "zustand/react/shallow";
import type { Me } from "../api/types";
import { Button } from "../ui/Button";
import { Conflict } from "./Conflict";
import { useChecking } from "./checking";
import { EditorBoard } from "./EditorBoard";
import { NodePanel } from "./NodePanel";
import { Palette } from "./Palette";
import { useShortcuts } from "./shortcuts";
import { useEditor } from "./store";
import { Toolbar } from "./Toolbar";

export function EditorPage({ me }: { me: Me }) {
  const [palette, conflict, readOnly, inspected, nodes] = useEditor(
    useShallow(
      (state) => [state.palette, state.conflict, state.readOnly, state.inspected, state.draft.graph.nodes] as const,
    ),
  );
  const node = nodes.find((each) => each.id === inspected);
  useChecking();
  useShortcuts();
  return (
    <ReactFlowProvider>
      <Toolbar me={me} />
      <div className="q-stage">
        {palette && <Palette spot={palette} />}
        {!palette && !readOnly && (
          <div className="q-add">
            <Button icon={Plus} aria-keyshortcuts="n" onClick={() => useEditor.setState({ palette: {} })}>
              Add a node <kbd>N</kbd>
            </Button>
          </div>
        )}
        <EditorBoard />
        {node && <NodePanel key={node.id} node={node} />}
      </div>
      {conflict && <Conflict theirs={conflict} />}
    </ReactFlowProvider>
  );
}
