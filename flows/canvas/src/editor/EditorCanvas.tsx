import {
  type Connection,
  type EdgeProps,
  type NodeProps,
  type OnConnectEnd,
  useReactFlow,
  useStoreApi,
} from "@xyflow/react";
import { CircleAlert, Network, Plus, Redo2, StickyNote, Trash2, TriangleAlert, Undo2 } from "lucide-react";
import { type DragEvent, type MouseEvent, memo, useCallback } from "react";
import { flushSync } from "react-dom";
import { useShallow } from "zustand/react/shallow";
import { Canvas } from "../graph/Canvas";
import { EdgeLine } from "../graph/EdgeLine";
import { handleName } from "../graph/handles";
import { autoLayout, CARD } from "../graph/layout";
import { NodeCard } from "../graph/NodeCard";
import type { NoteHandler } from "../graph/NoteLayer";
import { nodeTypes } from "../graph/nodeTypes";
import { addNote, changeNote, NOTE, newNote, notesOf } from "../graph/notes";
import type { CanvasEdge, CanvasNode } from "../graph/view";
import { FIT_VIEW, usePanIntoView } from "../graph/viewport";
import { IconButton } from "../ui/Button";
import { capitalize } from "../ui/format";
import { addNode } from "./addNode";
import { connect, remove } from "./edits";
import { GraphTrail } from "./GraphTrail";
import { openGraphOf } from "./optionControls";
import { DRAGGED_TYPE } from "./Palette";
import { useInlineValidation, useProblemsOf } from "./shownChecks";
import { editGraph, inspect, onEdgesChange, onNodesChange, openPalette, redo, undo, useEditor } from "./store";

const EditorNode = memo(
  ({ id, data, isConnectable }: NodeProps<CanvasNode>) => {
    const problems = useProblemsOf(id);
    const worst = problems.find((problem) => problem.severity === "error") ?? problems[0];
    const Icon = worst?.severity === "error" ? CircleAlert : TriangleAlert;
    return (
      <NodeCard
        {...data}
        connectable={isConnectable}
        tone={worst?.severity}
        corner={worst && <Icon role="img" aria-label={worst.severity} />}
      >
        {worst && <div className="q-card-note">{capitalize(worst.message)}</div>}
      </NodeCard>
    );
  },
  (before, now) => before.data === now.data,
);

function EditorEdge(edge: EdgeProps<CanvasEdge>) {
  const deleteEdge = () => editGraph((graph) => remove(graph, [], [edge.id]));
  return (
    <EdgeLine edge={edge}>
      <div className="q-edge-tools">
        <IconButton icon={Plus} label="Insert a node" onClick={() => openPalette({ into: edge.data?.edge })} />
        <IconButton icon={Trash2} label="Delete the edge" onClick={deleteEdge} />
      </div>
    </EdgeLine>
  );
}

// React Flow draws every node again when one of these changes identity, so they stand outside the component.
const NODE_COMPONENTS = { card: EditorNode };
const EDGE_COMPONENTS = { line: EditorEdge };
const READ_ONLY_EDGE_COMPONENTS = { line: (edge: EdgeProps<CanvasEdge>) => <EdgeLine edge={edge} /> };
const onConnect = ({ source, sourceHandle, target }: Connection) =>
  editGraph((graph) => connect(graph, source, handleName(sourceHandle), target));
const onNodeClick = (event: MouseEvent, node: CanvasNode) =>
  event.shiftKey || event.ctrlKey || event.metaKey || inspect(node.id);
const onNodeDoubleClick = (_: MouseEvent, node: CanvasNode) => openGraphOf(node.id);
const onPaneClick = ({ target }: MouseEvent) => (target as Element).closest(".q-note") || inspect();
const onNoteChange: NoteHandler = (id, changes) =>
  editGraph((graph) => changeNote(graph, id, changes), changes ? `${id} ${Object.keys(changes)}` : undefined);

export function EditorCanvas() {
  const { nodes, edges, readOnly, inspected, pasted, shown, path } = useEditor();
  const { screenToFlowPosition } = useReactFlow();
  useInlineValidation();
  usePanIntoView(inspected);
  usePanIntoView(pasted?.[0]);

  /** An edge that is dropped on a node connects to it. Dropped anywhere else, it opens the palette. */
  const onConnectEnd: OnConnectEnd = useCallback(
    (event, { isValid, fromHandle }) => {
      const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
      if (isValid || fromHandle?.type !== "source" || !pointer) return;
      const from = { id: fromHandle.nodeId, handle: handleName(fromHandle.id) };
      const point = { x: pointer.clientX, y: pointer.clientY };
      const onto = document.elementFromPoint(point.x, point.y)?.closest<HTMLElement>(".react-flow__node")?.dataset.id;
      if (onto && onto !== from.id) return editGraph((graph) => connect(graph, from.id, from.handle, onto));
      const { x, y } = screenToFlowPosition(point);
      // The palette opens on a timer, because the click that ends the drag would close it.
      setTimeout(() => openPalette({ from, at: onto ? undefined : { x, y: y - CARD.head / 3 } }));
    },
    [screenToFlowPosition],
  );

  function onDrop(event: DragEvent) {
    event.preventDefault();
    const nodeType = nodeTypes.get(event.dataTransfer.getData(DRAGGED_TYPE));
    const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const at = { x: x - CARD.width / 2, y: y - CARD.head / 2 };
    if (nodeType) addNode(nodeType, { at }, at);
  }

  return (
    <Canvas
      key={JSON.stringify(path)}
      focus={inspected}
      notes={notesOf(shown)}
      onNoteChange={readOnly ? undefined : onNoteChange}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_COMPONENTS}
      edgeTypes={readOnly ? READ_ONLY_EDGE_COMPONENTS : EDGE_COMPONENTS}
      nodesDraggable={!readOnly}
      nodesConnectable={!readOnly}
      connectOnClick={false}
      connectionRadius={28}
      connectionDragThreshold={0}
      nodeDragThreshold={3}
      nodeClickDistance={3}
      onNodesChange={onNodesChange}
      onEdgesChange={onEdgesChange}
      onDragOver={(event) => event.preventDefault()}
      tools={!readOnly && <EditTools />}
      {...{ onConnect, onConnectEnd, onNodeClick, onNodeDoubleClick, onPaneClick, onDrop }}
    >
      {path.length > 0 && <GraphTrail />}
    </Canvas>
  );
}

function EditTools() {
  const [canUndo, canRedo] = useEditor(useShallow((state) => [state.past.length > 0, state.future.length > 0]));
  const { fitView } = useReactFlow();
  const store = useStoreApi();
  /** A note goes near the top of the view, where it is least likely to cover a node. */
  function note() {
    const { width, transform } = store.getState();
    const [left, top, zoom] = transform;
    const shift = 20 * (notesOf(useEditor.getState().shown).length % 5);
    const added = newNote({ x: (width / 2 - left) / zoom - NOTE.width / 2 + shift, y: (70 - top) / zoom + shift });
    flushSync(() => editGraph((graph) => addNote(graph, added)));
    document.querySelector<HTMLElement>(`[data-note="${added.id}"] textarea`)?.focus({ preventScroll: true });
  }
  function arrange() {
    editGraph(autoLayout);
    void fitView(FIT_VIEW);
  }
  return (
    <>
      <IconButton icon={Network} label="Arrange the nodes" onClick={arrange} />
      <IconButton icon={StickyNote} label="Add a note" onClick={note} />
      <IconButton icon={Undo2} label="Undo" keys="Ctrl+Z" disabled={!canUndo} onClick={undo} />
      <IconButton icon={Redo2} label="Redo" keys="Ctrl+Shift+Z" disabled={!canRedo} onClick={redo} />
    </>
  );
}
