import type { XYPosition } from "@xyflow/react";
import type { NodeType } from "../api/types";
import { type Graph, handleOf, keyOf } from "../graph/graph";
import { CARD, GAP } from "../graph/layout";
import { handlesOf } from "../graph/nodeTypes";
import { connect, makeRoom, newNode, remove } from "./edits";
import { editGraph, inspect, type Placement, selectedIds, useEditor } from "./store";

/** Finds the selected node's first handle that has no edge, or else its first. A lone node counts as selected. */
function firstFreeHandle(graph: Graph): Placement["from"] {
  const [id, ...others] =
    graph.nodes.length === 1 ? graph.nodes.map((node) => node.id) : selectedIds(useEditor.getState().nodes);
  const node = others.length ? undefined : graph.nodes.find((each) => each.id === id);
  if (!node) return undefined;
  const used = graph.edges.filter((edge) => edge.source === id).map(handleOf);
  const handle = [...handlesOf(node).filter((each) => !used.includes(each)), ...handlesOf(node)][0];
  return handle === undefined ? undefined : { id: node.id, handle };
}

/** Adds a node, connects it as the placement says, and opens its form. With no placement it goes at `centre`. */
export function addNode(nodeType: NodeType, { at, from, into }: Placement, centre: XYPosition) {
  let graph = useEditor.getState().shown;
  const source = into
    ? { id: into.source, handle: handleOf(into) }
    : (from ?? (at ? undefined : firstFreeHandle(graph)));
  const before = graph.nodes.find((node) => node.id === source?.id)?.position;
  if (into && before) graph = makeRoom(remove(graph, [], [keyOf(into)]), before.x + CARD.width);
  const node = newNode(graph, nodeType, at ?? (before ? { x: before.x + CARD.width + GAP.x, y: before.y } : centre));
  graph = { ...graph, nodes: [...graph.nodes, node] };
  if (source) graph = connect(graph, source.id, source.handle, node.id);
  const [onward] = handlesOf(node);
  if (into && onward !== undefined) graph = connect(graph, node.id, onward, into.target);
  editGraph(() => graph);
  useEditor.setState({ added: node.id });
  inspect(node.id);
}
