/** A view is the nodes and edges that React Flow is given. It marks selection and dragging there, not in the graph. */

import type { Edge, Node } from "@xyflow/react";
import { deepEqual } from "fast-equals";
import type { HandleName } from "../api/types";
import { type Graph, type GraphEdge, type GraphNode, handleOf, keyOf, labelOf } from "./graph";
import { cardHeight, handleBounds, handleId } from "./handles";
import { boxesOf, laneOf } from "./lanes";
import { CARD } from "./layout";
import { handlesOf } from "./nodeTypes";

/** `handles` also has any unknown handle that an edge leaves, because React Flow draws an edge only from a handle. */
export type NodeData = { node: GraphNode; handles: HandleName[] };
export type CanvasNode = Node<NodeData, "card">;
export type CanvasEdge = Edge<{ edge: GraphEdge; lane?: number }, "line">;
export type View = { nodes: CanvasNode[]; edges: CanvasEdge[] };

/** Builds a graph's view. Whatever is unchanged since `before` keeps its identity, and so is not rendered again. */
export function viewOf(graph: Graph, before?: View): View {
  const nodes = nodesOf(graph, before?.nodes ?? []);
  return { nodes, edges: edgesOf(graph, nodes, before?.edges ?? []) };
}

function nodesOf(graph: Graph, before: CanvasNode[]): CanvasNode[] {
  const known = new Map(before.map((node) => [node.id, node]));
  const leaving = Map.groupBy(graph.edges, (edge) => edge.source);
  return graph.nodes.map((node) => {
    const old = known.get(node.id);
    const handles = [...new Set([...handlesOf(node), ...(leaving.get(node.id) ?? []).map(handleOf)])];
    if (old?.data.node === node && deepEqual(old.data.handles, handles)) return old;
    return {
      id: node.id,
      type: "card",
      position: node.position,
      selected: old?.selected,
      data: { node, handles },
      measured: { width: CARD.width, height: cardHeight(handles) },
      handles: handleBounds(handles),
      ariaLabel: `${labelOf(node)}, ${node.type}`,
    };
  });
}

function edgesOf(graph: Graph, nodes: CanvasNode[], before: CanvasEdge[]): CanvasEdge[] {
  const known = new Map(before.map((edge) => [edge.id, edge]));
  const boxes = boxesOf(nodes.map((node) => node.data));
  const boxOf = new Map(boxes.map((box) => [box.node.id, box]));
  return [...new Map(graph.edges.map((edge) => [keyOf(edge), edge]))].map(([id, edge]) => {
    const { source, target } = edge;
    const [old, from, to] = [known.get(id), boxOf.get(source), boxOf.get(target)];
    const lane = from && to && laneOf(edge, from, to, boxes);
    if (old?.data?.edge === edge && old.data.lane === lane) return old;
    return { id, type: "line", source, target, sourceHandle: handleId(handleOf(edge)), data: { edge, lane } };
  });
}
