import { type EdgeProps, type NodeProps, ReactFlowProvider, useNodesState } from "@xyflow/react";
import { useState } from "react";
import type { Version } from "../api/types";
import { Board } from "../graph/Board";
import { CardFrame } from "../graph/CardFrame";
import { configOf } from "../graph/graph";
import { LinkLine } from "../graph/LinkLine";
import { placed } from "../graph/layout";
import { type Card, type Link, viewOf } from "../graph/view";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { JsonView } from "../ui/JsonView";
import { usePages } from "../ui/loading";
import { Notice } from "../ui/Notice";
import { Time } from "../ui/Time";
import { tell } from "../ui/Toasts";
import { change, draftOf, useEditor } from "./store";

const NODE_TYPES = { card: ({ data }: NodeProps<Card>) => <CardFrame {...data} /> };
const EDGE_TYPES = { link: (link: EdgeProps<Link>) => <LinkLine link={link} /> };

export function Versions({ onClose }: { onClose: () => void }) {
  const { flow, readOnly } = useEditor.getState();
  const { rows, error, more } = usePages<Version>(`/flows/${flow.id}/versions?limit=20`);
  const [picked, pick] = useState<Version>();
  const shown = picked ?? rows?.[0];
  function restore(version: Version) {
    change(draftOf(version));
    tell(`Version ${version.version} is in the editor. Save to keep it.`);
    onClose();
  }
  return (
    <Dialog title="Versions" wide onClose={onClose}>
      {error && <Notice tone="error">{error.message}</Notice>}
      <div className="q-versions">
        <nav aria-label="Versions">
          {rows?.map((version) => (
            <button type="button" key={version.version} aria-current={version === shown} onClick={() => pick(version)}>
              <strong>Version {version.version}</strong>
              <small>
                <Time at={version.created_at} /> {version.created_by && `· ${version.created_by}`}
              </small>
            </button>
          ))}
          {more && <Button onClick={more}>Show older</Button>}
        </nav>
        {shown && (
          <ReactFlowProvider key={shown.version}>
            <Preview version={shown} />
          </ReactFlowProvider>
        )}
      </div>
      {shown && !readOnly && (
        <footer>
          <Button look="primary" onClick={() => restore(shown)}>
            Restore version {shown.version}
          </Button>
        </footer>
      )}
    </Dialog>
  );
}

function Preview({ version }: { version: Version }) {
  const [view] = useState(() => viewOf(placed(version.flow_data)));
  const [cards, , onChange] = useNodesState(view.cards);
  const selected = cards.find((card) => card.selected);
  return (
    <div className="q-preview">
      <Board
        id="version"
        nodes={cards}
        edges={view.links}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        nodesDraggable={false}
        onNodesChange={onChange}
      />
      {selected && <JsonView value={configOf(selected.data.node)} empty="It has no settings." />}
    </div>
  );
}
