import { type EdgeProps, type NodeProps, ReactFlowProvider } from "@xyflow/react";
import { createContext, useContext, useMemo, useState } from "react";
import type { JsonObject } from "../api/json";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { configOf, labelOf } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { NodeCard } from "../graph/NodeCard";
import { type CanvasEdge, type CanvasNode, viewOf } from "../graph/view";
import { usePanIntoView } from "../graph/viewport";
import { capitalize, humanize } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { type Change, type ChangedNode, type Difference, differenceOf } from "./difference";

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
const BADGES = { added: "success", changed: "info", removed: "danger" };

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
      <ChangeList difference={difference} view={view.edges} onPick={setPicked} />
    </div>
  );
}

const Badge = ({ change }: { change: Change }) => (
  <span className={`badge ${BADGES[change]}`}>{capitalize(change)}</span>
);

type ListProps = { difference: Difference; view: CanvasEdge[]; onPick: (id: string) => void };

function ChangeList({ difference: { graph, nodes, edges, others }, view, onPick }: ListProps) {
  const labels = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  return (
    <ul className="q-changes" aria-label="Changes">
      {[...nodes].map(([id, changed]) => (
        <li key={id}>
          <Badge change={changed.change} />{" "}
          <button type="button" className="q-link" onClick={() => onPick(id)}>
            {labels.get(id)}
          </button>
          {changed.change !== "removed" && <Options {...changed} />}
        </li>
      ))}
      {view.map(({ id, source, target, data }) => {
        const [change, handle] = [edges.get(id), data?.edge.sourceHandle];
        return (
          change && (
            <li key={id}>
              <Badge change={change} /> the edge from {labels.get(source)}
              {handle ? ` (${handle})` : ""} to {labels.get(target)}
            </li>
          )
        );
      })}
      {others.map((key) => (
        <li key={key}>
          <Badge change="changed" /> the flow’s {key}
        </li>
      ))}
      {!nodes.size && !edges.size && !others.length && <li className="q-hint">No node, setting or edge differs.</li>}
    </ul>
  );
}

/** Text is shown as it was typed, unless its counterpart is not text: `12` and `"12"` must not look the same. */
function Options({ options }: ChangedNode) {
  return (
    <dl>
      {options.map(({ option, before, after }) => {
        const isText = [before, after].every((value) => value === undefined || typeof value === "string");
        const spell = (value: unknown) => (isText ? String(value) : JSON.stringify(value, null, 1));
        return (
          <div key={option}>
            <dt>{humanize(option)}</dt>
            <dd>
              {before !== undefined && <del>{spell(before)}</del>}
              {after !== undefined && <ins>{spell(after)}</ins>}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
