/** The editor's store keeps the truth in `draft`. `nodes` and `edges` follow it, and add selection and dragging. */

import { applyEdgeChanges, applyNodeChanges, type EdgeChange, type NodeChange, type XYPosition } from "@xyflow/react";
import { deepEqual } from "fast-equals";
import { create } from "zustand";
import type { ApiError } from "../api/client";
import type { Flow, FlowFile, HandleName, Problem, StoredDraft } from "../api/types";
import { type Graph, type GraphEdge, writeGraph } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { type CanvasEdge, type CanvasNode, type View, viewOf } from "../graph/view";
import { move } from "./edits";
import { editAt, graphAt } from "./inlineGraphs";

/** A draft holds only the graph. A flow's name and settings take effect at once. */
export type Draft = { graph: Graph };

/** A step of the history is worked out only when it is needed, because every merge changes all of them. */
type Step = () => Draft;

/** These are changes that someone else made to `base`, in the draft or by publishing a version under it. */
export type Incoming = { base: Graph; theirs: Graph; stored: StoredDraft; publishedAs?: number };

/** A placement says where the node that is picked from the palette goes, and what it is connected to. */
export type Placement = { at?: XYPosition; from?: { id: string; handle: HandleName }; into?: GraphEdge };

type EditorState = View & {
  /** `flow` is the published flow. */
  flow: Flow;
  /** `stored` is the server's draft as it was last seen, and `saved` its graph. Only operators have one. */
  stored?: StoredDraft;
  saved: Draft;
  draft: Draft;
  /** `shown` is the graph on the canvas: the draft's own, or the graph in place that `path` leads to. */
  shown: Graph;
  path: string[];
  past: Step[];
  future: Step[];
  readOnly: boolean;
  problems: Problem[];
  writes: Map<string, string[]>;
  palette?: Placement;
  /** `inspected` is the id of the node whose form is open. */
  inspected?: string;
  /** `formKey` changes when another node's form is opened, and not when a merge renames the node whose form is open. */
  formKey?: number;
  /** `added` is the id of the node that was just added, until its form has taken the focus. */
  added?: string;
  /** `pasted` holds the ids of the nodes that were pasted last, which the canvas pans to. */
  pasted?: string[];
  /** `conflict` holds changes that overlap with the draft's. Nothing is saved until the person has chosen. */
  conflict?: Incoming;
  /** `mergedVersion` is a version that was merged into the draft, until the server has been told. */
  mergedVersion?: number;
  saveError?: ApiError;
  /** `typedName` is a name that has been typed, and not yet given to the flow. */
  typedName?: string;
};

const UNDO_DEPTH = 200;
const UNDO_GROUP_MS = 1000;

/** The store is empty until `openEditor` fills it, which happens before the first render. */
export const useEditor = create(() => ({}) as EditorState);
const { getState: get, setState: set } = useEditor;

export const draftOf = ({ flow_data }: Pick<FlowFile, "flow_data">): Draft => ({ graph: readAndLayOut(flow_data) });

export function fileOf({ graph }: Draft): FlowFile {
  const { name, description } = get().flow;
  return { name, description, flow_data: writeGraph(graph) };
}

export const isDirty = ({ draft, saved, mergedVersion }: EditorState) => !!mergedVersion || !deepEqual(draft, saved);
export const isDeleted = ({ saveError }: EditorState) => saveError?.code === "not_found";

/** Opens the draft for editing or, given none, the published flow for reading. */
export function openEditor(flow: Flow, stored?: StoredDraft) {
  const [draft, readOnly] = [draftOf(stored ?? flow), !stored];
  const palette = !readOnly && draft.graph.nodes.length <= 1 ? {} : undefined;
  const fresh = { past: [], future: [], problems: stored?.has_changes ? [] : flow.problems, writes: new Map() };
  set({
    flow,
    stored,
    readOnly,
    draft,
    saved: draft,
    palette,
    ...fresh,
    path: [],
    shown: draft.graph,
    ...viewOf(draft.graph),
  });
}

function withView(draft: Draft, wanted = get().path) {
  const { path, shown } = graphAt(draft.graph, wanted);
  if (deepEqual(path, get().path)) return { draft, shown, ...viewOf(shown, get()) };
  return { draft, path, shown, inspected: undefined, palette: undefined, pasted: undefined, ...viewOf(shown) };
}

export const openGraph = (path: string[]) => set(withView(get().draft, path));

let lastChange: { undoGroup?: string; at: number } = { at: 0 };

/** Changes the draft. Quick changes in one `undoGroup`, such as typing in a field, are undone together. */
export function updateDraft(changes: Partial<Draft>, undoGroup?: string) {
  const { draft, past, readOnly } = get();
  const next = { ...draft, ...changes };
  if (readOnly || deepEqual(next, draft)) return;
  const continues = undoGroup && undoGroup === lastChange.undoGroup && Date.now() - lastChange.at < UNDO_GROUP_MS;
  lastChange = { undoGroup, at: Date.now() };
  set({ ...withView(next), past: continues ? past : [...past.slice(-UNDO_DEPTH), () => draft], future: [] });
}

/** Edits the graph that is shown. */
export const editGraph = (edit: (graph: Graph) => Graph, undoGroup?: string) =>
  updateDraft({ graph: editAt(get().draft.graph, get().path, edit) }, undoGroup);

function moveInHistory(from: "past" | "future", to: "past" | "future") {
  const state = get();
  const [steps, now] = [[...state[from]], state.draft];
  let draft: Draft | undefined;
  // A step has nothing left to change if someone else has since replaced what it changed.
  do draft = steps.pop()?.();
  while (draft && deepEqual(draft, now));
  lastChange = { at: 0 };
  set({ [from]: steps, ...(draft && { ...withView(draft), [to]: [...state[to], () => now] }) });
}

/**
 * Shows a merged graph, and brings the other person's changes into every step, so that Undo leaves them alone.
 * The graph and the form that are open stay open, under the ids that `follow` gives them.
 */
export function showMerged(graph: Graph, follow: (path: string[]) => string[], bringInto: (step: Graph) => Graph) {
  const { past, future, path, inspected } = get();
  const merged = (step: Step) => () => ({ graph: bringInto(step().graph) });
  const moved = follow(inspected ? [...path, inspected] : path);
  const id = moved[path.length];
  set({ ...withView({ graph }, moved.slice(0, path.length)), past: past.map(merged), future: future.map(merged) });
  if (!id || id === get().inspected || get().path.length < path.length) return;
  select([id]);
  set({ inspected: id });
}

export const undo = () => moveInHistory("past", "future");
export const redo = () => moveInHistory("future", "past");

export function select(ids: string[]) {
  const wanted = new Set(ids);
  const withSelection = <T extends CanvasNode | CanvasEdge>(item: T) =>
    !!item.selected === wanted.has(item.id) ? item : { ...item, selected: !item.selected };
  set({ nodes: get().nodes.map(withSelection), edges: get().edges.map(withSelection) });
}

export const openPalette = (placement: Placement = {}) => set({ palette: placement });
export const closePalette = () => set({ palette: undefined });

export function inspect(id?: string) {
  const { inspected, formKey = 0 } = get();
  select(id ? [id] : []);
  set({ inspected: id, formKey: id === inspected ? formKey : formKey + 1, palette: undefined });
}

export const selectedIds = (items: (CanvasNode | CanvasEdge)[]) =>
  items.filter((item) => item.selected).map((item) => item.id);

export function onNodesChange(changes: NodeChange<CanvasNode>[]) {
  set({ nodes: applyNodeChanges(changes, get().nodes) });
  const dropped = changes.flatMap((each) =>
    each.type === "position" && !each.dragging && each.position ? [[each.id, each.position] as const] : [],
  );
  if (dropped.length) editGraph((graph) => move(graph, new Map(dropped)), `move ${dropped.map(([id]) => id)}`);
}

export const onEdgesChange = (changes: EdgeChange<CanvasEdge>[]) =>
  set({ edges: applyEdgeChanges(changes, get().edges) });
