import { ReactFlowProvider } from "@xyflow/react";
import { Plus } from "lucide-react";
import { useShallow } from "zustand/react/shallow";
import type { Me } from "../api/types";
import { Button } from "../ui/Button";
import { useAutosave } from "./autosave";
import { EditorCanvas } from "./EditorCanvas";
import { NodePanel } from "./NodePanel";
import { Palette } from "./Palette";
import { useShortcuts } from "./shortcuts";
import { openPalette, useEditor } from "./store";
import { Toolbar } from "./Toolbar";
import { useValidation } from "./validation";

export function EditorPage({ me }: { me: Me }) {
  const [palette, readOnly, inspected, formKey, nodes] = useEditor(
    useShallow((state) => [state.palette, state.readOnly, state.inspected, state.formKey, state.shown.nodes] as const),
  );
  const node = nodes.find((each) => each.id === inspected);
  useValidation();
  useShortcuts();
  useAutosave();
  return (
    <ReactFlowProvider>
      <Toolbar me={me} />
      <div className="q-stage">
        {palette && <Palette placement={palette} />}
        {!palette && !readOnly && (
          <div className="q-add">
            <Button icon={Plus} aria-keyshortcuts="n" onClick={() => openPalette()}>
              Add a node <kbd>N</kbd>
            </Button>
          </div>
        )}
        <EditorCanvas />
        {node && <NodePanel key={formKey} node={node} />}
      </div>
    </ReactFlowProvider>
  );
}
