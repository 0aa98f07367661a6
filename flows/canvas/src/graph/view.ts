/** What React Flow is given. It adds `selected` and `dragging` here, and never to the graph itself. */

import type { Edge, Node } from "@xyflow/react";
import { deepEqual } from "fast-equals";
import type { HandleName } from "../api/types";
import { type Graph, type GraphEdge, type GraphNode, handleOf, labelOf, routeOf } from "./graph";
import { handlesOf } from "./kinds";
import { boxesOf, laneOf } from "./lanes";
import { CARD } from "./layout";
import { cardHeight, handleId, portsOf } from "./ports";

/** `ways` are the node's handles and any other that an edge leaves, since an edge is drawn only from a handle. */
export type CardData = { node: GraphNode; ways: HandleName[] };
export type Card = Node<CardData, "card">;
export type Link = Edge<{ edge: GraphEdge; lane?: number }, "link">;
export type View = { cards: Card[]; links: Link[] };

/** What has not changed since `before` keeps its identity, and so is not drawn again. */
export function viewOf(graph: Graph, before?: View): View {
  const cards = cardsOf(graph, before?.cards ?? []);
  return { cards, links: linksOf(graph, cards, before?.links ?? []) };
}

function cardsOf(graph: Graph, before: Card[]): Card[] {
  const known = new Map(before.map((card) => [card.id, card]));
  const leaving = Map.groupBy(graph.edges, (edge) => edge.source);
  return graph.nodes.map((node) => {
    const old = known.get(node.id);
    const ways = [...new Set([...handlesOf(node), ...(leaving.get(node.id) ?? []).map(handleOf)])];
    if (old?.data.node === node && deepEqual(old.data.ways, ways)) return old;
    return {
      id: node.id,
      type: "card",
      position: node.position,
      selected: old?.selected,
      data: { node, ways },
      measured: { width: CARD.width, height: cardHeight(ways) },
      handles: portsOf(ways),
      ariaLabel: `${labelOf(node)}, ${node.type}`,
    };
  });
}

function linksOf(graph: Graph, cards: Card[], before: Link[]): Link[] {
  const known = new Map(before.map((link) => [link.id, link]));
  const boxes = boxesOf(cards.map((card) => card.data));
  const boxOf = new Map(boxes.map((box) => [box.node.id, box]));
  return [...new Map(graph.edges.map((edge) => [routeOf(edge), edge]))].map(([id, edge]) => {
    const { source, target } = edge;
    const [old, from, to] = [known.get(id), boxOf.get(source), boxOf.get(target)];
    const lane = from && to && laneOf(edge, from, to, boxes);
    if (old?.data?.edge === edge && old.data.lane === lane) return old;
    return { id, type: "link", source, target, sourceHandle: handleId(handleOf(edge)), data: { edge, lane } };
  });
}
