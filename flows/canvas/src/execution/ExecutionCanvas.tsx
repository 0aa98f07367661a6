import { type EdgeProps, type NodeProps, useNodesState } from "@xyflow/react";
import { type KeyboardEvent, memo, useEffect, useState } from "react";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { NodeCard } from "../graph/NodeCard";
import { type CanvasEdge, type CanvasNode, viewOf } from "../graph/view";
import { usePanIntoView } from "../graph/viewport";
import { capitalize, formatDuration } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { shownJournal, useExecution } from "./store";

const ExecutionNode = memo(({ id, data }: NodeProps<CanvasNode>) => {
  const nodeState = useExecution((state) => shownJournal(state).nodeStates.get(id));
  const ended = useExecution((state) => !!shownJournal(state).endedBy);
  const corner = nodeState && (
    <>
      <StatusIcon status={nodeState.status} />
      {nodeState.status === "waiting_for_input" && "Needs an answer"}
      {nodeState.status === "completed" && nodeState.ms !== undefined && formatDuration(nodeState.ms)}
      {nodeState.visits > 1 && <b>×{nodeState.visits.toLocaleString("en")}</b>}
    </>
  );
  return (
    <NodeCard {...data} tone={nodeState?.status ?? (ended ? "skipped" : "pending")} corner={corner}>
      {nodeState?.error && <div className="q-card-note">{capitalize(nodeState.error)}</div>}
      {nodeState?.text && !nodeState.error && (
        <div className="q-card-stream">
          <div>{nodeState.text}</div>
        </div>
      )}
    </NodeCard>
  );
});

function ExecutionEdge(edge: EdgeProps<CanvasEdge>) {
  const tone = useExecution((state) => {
    const { takenEdges, nodeStates } = shownJournal(state);
    return !takenEdges.has(edge.id)
      ? "untaken"
      : nodeStates.get(edge.target)?.status === "running"
        ? "flowing"
        : "taken";
  });
  return <EdgeLine edge={edge} tone={tone} />;
}

const NODE_COMPONENTS = { card: ExecutionNode };
const EDGE_COMPONENTS = { line: ExecutionEdge };
const inspect = (inspected?: string) => useExecution.setState({ inspected });
const onNodeClick = (_: unknown, node: CanvasNode) => inspect(node.id);
const onPaneClick = () => inspect();

function onKeyDown({ key, target }: KeyboardEvent) {
  if (key === "Enter" && target instanceof HTMLElement && target.matches(".react-flow__node"))
    inspect(target.dataset.id);
}

export function ExecutionCanvas() {
  const [view] = useState(() => viewOf(useExecution.getState().graph));
  const [nodes, setNodes, onNodesChange] = useNodesState(view.nodes);
  const inspected = useExecution((state) => state.inspected);
  const focus = useExecution(({ rewound, journal, execution }) =>
    rewound ? journal.steps[rewound.step]?.event.data.node_id : execution.current_node_id,
  );
  usePanIntoView(focus);
  useEffect(() => {
    setNodes((now) =>
      now.map((node) => (!!node.selected === (node.id === inspected) ? node : { ...node, selected: !node.selected })),
    );
  }, [inspected, setNodes]);

  return (
    <Canvas
      nodes={nodes}
      edges={view.edges}
      nodeTypes={NODE_COMPONENTS}
      edgeTypes={EDGE_COMPONENTS}
      nodesDraggable={false}
      nodesConnectable={false}
      elementsSelectable={false}
      edgesFocusable={false}
      {...{ focus, onNodesChange, onNodeClick, onPaneClick, onKeyDown }}
    />
  );
}
