/** The editor's state. `draft` is the truth; `cards` and `links` follow it, and add what is selected or in mid-drag. */

import { applyEdgeChanges, applyNodeChanges, type EdgeChange, type NodeChange, type XYPosition } from "@xyflow/react";
import { deepEqual } from "fast-equals";
import { create } from "zustand";
import type { Flow, FlowFile, HandleName, Problem } from "../api/types";
import { type Graph, type GraphEdge, writeGraph } from "../graph/graph";
import { placed } from "../graph/layout";
import { type Card, type Link, type View, viewOf } from "../graph/view";
import { move } from "./edits";

export type Draft = { name: string; description: string; graph: Graph };

/** Where the node that is picked from the palette goes. */
export type Spot = { at?: XYPosition; from?: { id: string; handle: HandleName }; into?: GraphEdge };

type Editor = View & {
  /** The version that the draft began from, and that version as a draft. */
  flow: Flow;
  saved: Draft;
  draft: Draft;
  past: Draft[];
  future: Draft[];
  readOnly: boolean;
  problems: Problem[];
  writes: Map<string, string[]>;
  palette?: Spot;
  /** The node whose form is open. */
  inspected?: string;
  /** The nodes of the latest paste, which are brought into sight. */
  pasted?: string[];
  /** A newer version, which a save ran into. */
  conflict?: Flow;
};

const UNDO_DEPTH = 200;
const BURST_MS = 1000;

/** Empty until `open`, which comes before anything is drawn. */
export const useEditor = create(() => ({}) as Editor);
const { getState: get, setState: set } = useEditor;

export const draftOf = ({ name, description, flow_data }: FlowFile): Draft => ({
  name,
  description,
  graph: placed(flow_data),
});
export const fileOf = ({ graph, ...head }: Draft): FlowFile => ({ ...head, flow_data: writeGraph(graph) });
export const isDirty = ({ draft, saved }: Editor) => !deepEqual(draft, saved);

export function open(flow: Flow, readOnly: boolean) {
  const draft = draftOf(flow);
  const palette = !readOnly && draft.graph.nodes.length <= 1 ? {} : undefined;
  const fresh = { past: [], future: [], problems: flow.problems, writes: new Map() };
  set({ flow, readOnly, draft, saved: draft, palette, ...fresh, ...viewOf(draft.graph) });
}

const showing = (draft: Draft) => ({ draft, ...viewOf(draft.graph, get()) });
let burst: { topic?: string; at: number } = { at: 0 };

/** Quick changes on one `topic`, such as typing in a field, are undone together. */
export function change(changes: Partial<Draft>, topic?: string) {
  const { draft, past, readOnly } = get();
  const next = { ...draft, ...changes };
  if (readOnly || deepEqual(next, draft)) return;
  const continues = topic && topic === burst.topic && Date.now() - burst.at < BURST_MS;
  burst = { topic, at: Date.now() };
  set({ ...showing(next), past: continues ? past : [...past.slice(-UNDO_DEPTH), draft], future: [] });
}

export const edit = (how: (graph: Graph) => Graph, topic?: string) => change({ graph: how(get().draft.graph) }, topic);

function travel(from: "past" | "future", to: "past" | "future") {
  const state = get();
  const draft = state[from].at(-1);
  burst = { at: 0 };
  if (draft) set({ ...showing(draft), [from]: state[from].slice(0, -1), [to]: [...state[to], state.draft] });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");

export function select(ids: string[]) {
  const wanted = new Set(ids);
  const mark = <T extends Card | Link>(item: T) =>
    !!item.selected === wanted.has(item.id) ? item : { ...item, selected: !item.selected };
  set({ cards: get().cards.map(mark), links: get().links.map(mark) });
}

export function inspect(id?: string) {
  select(id ? [id] : []);
  set({ inspected: id, palette: undefined });
}

export const selectedIds = (items: (Card | Link)[]) => items.filter((item) => item.selected).map((item) => item.id);

export function onCardsChange(changes: NodeChange<Card>[]) {
  set({ cards: applyNodeChanges(changes, get().cards) });
  const dropped = changes.flatMap((each) =>
    each.type === "position" && !each.dragging && each.position ? [[each.id, each.position] as const] : [],
  );
  if (dropped.length) edit((graph) => move(graph, new Map(dropped)), `move ${dropped.map(([id]) => id)}`);
}

export const onLinksChange = (changes: EdgeChange<Link>[]) => set({ links: applyEdgeChanges(changes, get().links) });
