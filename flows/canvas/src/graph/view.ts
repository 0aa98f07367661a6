/** What React Flow is given. It adds `measured`, `selected` and `dragging` here, and never to the graph itself. */

import type { Edge, Node } from "@xyflow/react";
import type { HandleName } from "../api/types";
import { type Graph, type GraphEdge, type GraphNode, handleOf, labelOf, routeOf } from "./graph";
import { boxesOf, laneOf } from "./lanes";
import { CARD, heightOf } from "./layout";

export type Card = Node<{ node: GraphNode }, "card">;
export type Link = Edge<{ edge: GraphEdge; lane?: number }, "link">;
export type View = { cards: Card[]; links: Link[] };

// React Flow takes a null handle to mean "the first", so the ordinary one needs an id too.
export const handleId = (handle: HandleName) => `out:${handle ?? ""}`;
export const handleName = (id?: string | null): HandleName => id?.slice("out:".length) || null;

/** What has not changed since `before` keeps its identity, and so is not drawn again. */
export function viewOf(graph: Graph, before?: View): View {
  const oldCards = new Map(before?.cards.map((card) => [card.id, card]));
  const oldLinks = new Map(before?.links.map((link) => [link.id, link]));
  const cards = graph.nodes.map((node): Card => {
    const old = oldCards.get(node.id);
    if (old?.data.node === node) return old;
    const size = { initialWidth: CARD.width, initialHeight: heightOf(node) };
    const ariaLabel = `${labelOf(node)}, ${node.type}`;
    return { ...old, ...size, id: node.id, type: "card", position: node.position, data: { node }, ariaLabel };
  });
  const boxes = boxesOf(graph.nodes);
  const boxOf = new Map(boxes.map((box) => [box.node.id, box]));
  const links = [...new Map(graph.edges.map((edge) => [routeOf(edge), edge]))].map(([id, edge]): Link => {
    const old = oldLinks.get(id);
    const { source, target } = edge;
    const [from, to] = [boxOf.get(source), boxOf.get(target)];
    const lane = from && to && laneOf(edge, from, to, boxes);
    if (old?.data?.edge === edge && old.data.lane === lane) return old;
    return { id, type: "link", source, target, sourceHandle: handleId(handleOf(edge)), data: { edge, lane } };
  });
  return { cards, links };
}
