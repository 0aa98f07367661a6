import { type Connection, type EdgeProps, type NodeProps, type OnConnectEnd, useReactFlow } from "@xyflow/react";
import { CircleAlert, Network, Plus, Redo2, Trash2, TriangleAlert, Undo2 } from "lucide-react";
import { type DragEvent, type MouseEvent, memo, useCallback } from "react";
import { useShallow } from "zustand/react/shallow";
import { Board } from "../graph/Board";
import { CardFrame } from "../graph/CardFrame";
import { FIT, useInSight } from "../graph/camera";
import { kinds } from "../graph/kinds";
import { LinkLine } from "../graph/LinkLine";
import { arranged, CARD } from "../graph/layout";
import { handleName } from "../graph/ports";
import type { Card, Link } from "../graph/view";
import { IconButton } from "../ui/Button";
import { sentence } from "../ui/words";
import { addNode } from "./adding";
import { connect, remove } from "./edits";
import { DRAGGED_TYPE } from "./Palette";
import { edit, inspect, onCardsChange, onLinksChange, redo, undo, useEditor } from "./store";

const EditorCard = memo(
  ({ id, data, isConnectable }: NodeProps<Card>) => {
    const problems = useEditor(useShallow((state) => state.problems.filter((problem) => problem.node_id === id)));
    const worst = problems.find((problem) => problem.severity === "error") ?? problems[0];
    const Icon = worst?.severity === "error" ? CircleAlert : TriangleAlert;
    return (
      <CardFrame
        {...data}
        connectable={isConnectable}
        tone={worst?.severity}
        corner={worst && <Icon role="img" aria-label={worst.severity} />}
      >
        {worst && <div className="q-card-note">{sentence(worst.message)}</div>}
      </CardFrame>
    );
  },
  (before, now) => before.data === now.data,
);

function EditorLink(link: EdgeProps<Link>) {
  return (
    <LinkLine link={link}>
      <div className="q-link-tools">
        <IconButton
          icon={Plus}
          label="Insert a node"
          onClick={() => useEditor.setState({ palette: { into: link.data?.edge } })}
        />
        <IconButton
          icon={Trash2}
          label="Delete the edge"
          onClick={() => edit((graph) => remove(graph, [], [link.id]))}
        />
      </div>
    </LinkLine>
  );
}

// React Flow draws every node again when one of these changes identity, so they stand outside the component.
const NODE_TYPES = { card: EditorCard };
const EDGE_TYPES = { link: EditorLink };
const FIXED_EDGE_TYPES = { link: (link: EdgeProps<Link>) => <LinkLine link={link} /> };
const onConnect = ({ source, sourceHandle, target }: Connection) =>
  edit((graph) => connect(graph, source, handleName(sourceHandle), target));
const onNodeClick = (event: MouseEvent, card: Card) =>
  event.shiftKey || event.ctrlKey || event.metaKey || inspect(card.id);
const onPaneClick = () => inspect();

export function EditorBoard() {
  const { cards, links, readOnly, inspected, pasted } = useEditor();
  const { screenToFlowPosition } = useReactFlow();
  useInSight(inspected);
  useInSight(pasted?.[0]);

  /** An edge that is let go on a card joins it. Anywhere else, it asks for a new node. */
  const onConnectEnd: OnConnectEnd = useCallback(
    (event, { isValid, fromHandle }) => {
      const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
      if (isValid || fromHandle?.type !== "source" || !pointer) return;
      const from = { id: fromHandle.nodeId, handle: handleName(fromHandle.id) };
      const point = { x: pointer.clientX, y: pointer.clientY };
      const onto = document.elementFromPoint(point.x, point.y)?.closest<HTMLElement>(".react-flow__node")?.dataset.id;
      if (onto && onto !== from.id) return edit((graph) => connect(graph, from.id, from.handle, onto));
      const { x, y } = screenToFlowPosition(point);
      // After the click that ends the drag, which closes the palette.
      setTimeout(() => useEditor.setState({ palette: { from, at: onto ? undefined : { x, y: y - CARD.head / 3 } } }));
    },
    [screenToFlowPosition],
  );

  function onDrop(event: DragEvent) {
    event.preventDefault();
    const kind = kinds.get(event.dataTransfer.getData(DRAGGED_TYPE));
    const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const at = { x: x - CARD.width / 2, y: y - CARD.head / 2 };
    if (kind) addNode(kind, { at }, at);
  }

  return (
    <Board
      nodes={cards}
      edges={links}
      nodeTypes={NODE_TYPES}
      edgeTypes={readOnly ? FIXED_EDGE_TYPES : EDGE_TYPES}
      nodesDraggable={!readOnly}
      nodesConnectable={!readOnly}
      connectOnClick={false}
      connectionRadius={28}
      connectionDragThreshold={0}
      nodeDragThreshold={3}
      nodeClickDistance={3}
      onNodesChange={onCardsChange}
      onEdgesChange={onLinksChange}
      onDragOver={(event) => event.preventDefault()}
      tools={!readOnly && <EditTools />}
      {...{ onConnect, onConnectEnd, onNodeClick, onPaneClick, onDrop }}
    />
  );
}

function EditTools() {
  const [canUndo, canRedo] = useEditor(useShallow((state) => [state.past.length > 0, state.future.length > 0]));
  const { fitView } = useReactFlow();
  function tidy() {
    edit(arranged);
    void fitView(FIT);
  }
  return (
    <>
      <IconButton icon={Network} label="Arrange the nodes" onClick={tidy} />
      <IconButton icon={Undo2} label="Undo" keys="Ctrl+Z" disabled={!canUndo} onClick={undo} />
      <IconButton icon={Redo2} label="Redo" keys="Ctrl+Shift+Z" disabled={!canRedo} onClick={redo} />
    </>
  );
}
