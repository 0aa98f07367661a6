import { type EdgeProps, type NodeProps, ReactFlowProvider } from "@xyflow/react";
import { createContext, useContext, useMemo, useState } from "react";
import type { JsonObject } from "../api/json";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { configOf } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { NodeCard } from "../graph/NodeCard";
import { notesOf } from "../graph/notes";
import { type CanvasEdge, type CanvasNode, viewOf } from "../graph/view";
import { usePanIntoView } from "../graph/viewport";
import { capitalize } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { ChangeList } from "./ChangeList";
import { type Difference, differenceOf } from "./difference";

const Shown = createContext<Difference | undefined>(undefined);

function MarkedNode({ id, data }: NodeProps<CanvasNode>) {
  const change = useContext(Shown)?.nodes.get(id)?.change;
  return <NodeCard {...data} tone={change} corner={change && capitalize(change)} />;
}

function MarkedEdge(edge: EdgeProps<CanvasEdge>) {
  return <EdgeLine edge={edge} tone={useContext(Shown)?.edges.get(edge.id)} />;
}

const NODE_COMPONENTS = { card: MarkedNode };
const EDGE_COMPONENTS = { line: MarkedEdge };

type Props = { before: JsonObject; after: JsonObject };

/** Draws a flow's JSON with what was added, changed and removed since `before`, and lists the changes beside it. */
export function DifferenceView(props: Props) {
  return (
    <ReactFlowProvider>
      <Drawing {...props} />
    </ReactFlowProvider>
  );
}

function Drawing({ before, after }: Props) {
  const difference = useMemo(() => differenceOf(readAndLayOut(before), readAndLayOut(after)), [before, after]);
  const view = useMemo(() => viewOf(difference.graph), [difference]);
  const [picked, setPicked] = useState<string>();
  usePanIntoView(picked);
  const nodes = view.nodes.map((node) => (node.id === picked ? { ...node, selected: true } : node));
  const pickedNode = difference.graph.nodes.find((node) => node.id === picked);
  return (
    <div className="q-difference">
      <div className="q-preview">
        <Shown value={difference}>
          <Canvas
            id="difference"
            nodes={nodes}
            edges={view.edges}
            notes={notesOf(difference.graph)}
            nodeTypes={NODE_COMPONENTS}
            edgeTypes={EDGE_COMPONENTS}
            nodesDraggable={false}
            focus={[...difference.nodes.keys()][0]}
            onNodeClick={(_, node) => setPicked(node.id)}
            onPaneClick={() => setPicked(undefined)}
          />
        </Shown>
        {pickedNode && <JsonView value={configOf(pickedNode)} empty="It has no settings." />}
      </div>
      <ChangeList difference={difference} onPick={setPicked} />
    </div>
  );
}
