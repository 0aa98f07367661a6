import { type EdgeProps, type NodeProps, useNodesState } from "@xyflow/react";
import { createContext, type KeyboardEvent, memo, useContext, useEffect, useMemo, useState } from "react";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { rowsOf } from "../graph/handles";
import { NodeCard } from "../graph/NodeCard";
import { notesOf } from "../graph/notes";
import { roomBelow } from "../graph/room";
import { type CanvasEdge, type CanvasNode, type View, viewOf } from "../graph/view";
import { usePanIntoView } from "../graph/viewport";
import { capitalize, formatDuration } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { CardCalls } from "./CallList";
import { latest, listed } from "./callSummary";
import { waitsForBudget } from "./journal";
import { shownJournal, useExecution } from "./store";

/** These heights are those that styles/canvas.css gives a call's line, an error's note and streamed text. */
const HEIGHT = { call: 18, note: 35, stream: 77 };
const CALLS_ON_CARD = 4;

const ViewContext = createContext<View>({ nodes: [], edges: [] });

const ExecutionNode = memo(({ id, data }: NodeProps<CanvasNode>) => {
  const nodeState = useExecution((state) => shownJournal(state).nodeStates.get(id));
  const ended = useExecution((state) => !!shownJournal(state).endedBy);
  const attempt = useExecution((state) => shownJournal(state).attempts.get(id)?.at(-1));
  const calls = listed(attempt?.calls.all ?? []);
  const [view, hasCalls] = [useContext(ViewContext), calls.length > 0];
  const room = useMemo(() => (hasCalls ? roomBelow(id, view) : Number.POSITIVE_INFINITY), [id, view, hasCalls]);
  // The first call takes the summary's line. More would move the handles' rows, and with them their edges.
  const spare = rowsOf(data.handles).length ? 0 : Math.max(0, room - (nodeState?.error ? HEIGHT.note : 0));
  const shown = latest(calls, Math.min(CALLS_ON_CARD, 1 + Math.floor(spare / HEIGHT.call)));
  const streamFits = room - (shown.length - 1) * HEIGHT.call >= HEIGHT.stream;
  const questions = calls.filter((call) => call.status === "waiting_for_input").length;
  const need = waitsForBudget(attempt)
    ? "Needs budget"
    : questions > 1
      ? `Needs ${questions} answers`
      : "Needs an answer";
  const corner = nodeState && (
    <>
      <StatusIcon status={nodeState.status} />
      {nodeState.status === "waiting_for_input" && need}
      {nodeState.status === "completed" && nodeState.ms !== undefined && formatDuration(nodeState.ms)}
      {nodeState.visits > 1 && <b>×{nodeState.visits.toLocaleString("en")}</b>}
    </>
  );
  return (
    <NodeCard
      {...data}
      tone={nodeState?.status ?? (ended ? "skipped" : "pending")}
      corner={corner}
      body={hasCalls && <CardCalls calls={shown} />}
    >
      {nodeState?.error && <div className="q-card-note">{capitalize(nodeState.error)}</div>}
      {nodeState?.text && !nodeState.error && streamFits && (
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
    <ViewContext value={view}>
      <Canvas
        nodes={nodes}
        notes={notesOf(useExecution.getState().graph)}
        edges={view.edges}
        nodeTypes={NODE_COMPONENTS}
        edgeTypes={EDGE_COMPONENTS}
        nodesDraggable={false}
        nodesConnectable={false}
        elementsSelectable={false}
        edgesFocusable={false}
        {...{ focus, onNodesChange, onNodeClick, onPaneClick, onKeyDown }}
      />
    </ViewContext>
  );
}
