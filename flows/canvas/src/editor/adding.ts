import type { XYPosition } from "@xyflow/react";
import type { NodeType } from "../api/types";
import { type Graph, handleOf, routeOf } from "../graph/graph";
import { handlesOf } from "../graph/kinds";
import { CARD, GAP } from "../graph/layout";
import { connect, makeRoom, newNode, remove } from "./edits";
import { edit, inspect, type Spot, selectedIds, useEditor } from "./store";

/** The first way out of the selected node that leads nowhere yet. A lone node counts as selected. */
function openWay(graph: Graph): Spot["from"] {
  const [id, ...others] =
    graph.nodes.length === 1 ? graph.nodes.map((node) => node.id) : selectedIds(useEditor.getState().cards);
  const node = others.length ? undefined : graph.nodes.find((each) => each.id === id);
  if (!node) return undefined;
  const used = graph.edges.filter((edge) => edge.source === id).map(handleOf);
  const handle = [...handlesOf(node).filter((each) => !used.includes(each)), ...handlesOf(node)][0];
  return handle === undefined ? undefined : { id: node.id, handle };
}

/** Adds a node, joins it as the spot says, and opens its form. With nothing to go by, it goes at `centre`. */
export function addNode(kind: NodeType, { at, from, into }: Spot, centre: XYPosition) {
  let { graph } = useEditor.getState().draft;
  const way = into ? { id: into.source, handle: handleOf(into) } : (from ?? (at ? undefined : openWay(graph)));
  const before = graph.nodes.find((node) => node.id === way?.id)?.position;
  if (into && before) graph = makeRoom(remove(graph, [], [routeOf(into)]), before.x + CARD.width);
  const node = newNode(graph, kind, at ?? (before ? { x: before.x + CARD.width + GAP.x, y: before.y } : centre));
  graph = { ...graph, nodes: [...graph.nodes, node] };
  if (way) graph = connect(graph, way.id, way.handle, node.id);
  const [onward] = handlesOf(node);
  if (into && onward !== undefined) graph = connect(graph, node.id, onward, into.target);
  edit(() => graph);
  inspect(node.id);
}
