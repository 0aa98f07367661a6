import { useEffect } from "react";
import { asObject, guess } from "../api/json";
import { type Graph, writeGraph } from "../graph/graph";
import { clearOf, placed } from "../graph/layout";
import { complain } from "../ui/Toasts";
import { idsOf, paste, remove } from "./edits";
import { save } from "./saving";
import { edit, inspect, isDirty, redo, select, selectedIds, undo, useEditor } from "./store";

const { getState: get, setState: set } = useEditor;

export const removeSelected = () => edit((graph) => remove(graph, selectedIds(get().cards), selectedIds(get().links)));

function selection(): Graph {
  const { draft, cards } = get();
  const others = cards.filter((card) => !card.selected).map((card) => card.id);
  return { ...remove(draft.graph, others), strays: { nodes: [], edges: [] }, rest: {} };
}

function insert(copied: Graph) {
  const first = copied.nodes[0];
  if (!first) return;
  const before = idsOf(get().draft.graph);
  edit((graph) => paste(graph, copied, clearOf(graph, first.position)));
  const added = [...idsOf(get().draft.graph)].filter((id) => !before.has(id));
  select(added);
  set({ inspected: undefined, pasted: added });
}

export const duplicateSelected = () => insert(selection());

const isTyping = (event: Event) => (event.target as Element).closest?.("input, textarea, select, .q-code");
const inPanel = (event: Event) => (event.target as Element).closest?.(".q-panel");
const inDialog = () => document.querySelector("dialog[open]");

/** For when no field has the focus. */
const KEYS: Record<string, () => unknown> = {
  "mod+z": undo,
  "mod+shift+z": redo,
  "mod+y": redo,
  "mod+a": () => select(get().cards.map((card) => card.id)),
  "mod+d": duplicateSelected,
  delete: removeSelected,
  backspace: removeSelected,
  n: () => get().readOnly || set({ palette: {} }),
};

function onKey(event: KeyboardEvent) {
  if (event.defaultPrevented || event.altKey || inDialog()) return;
  const keys = `${event.ctrlKey || event.metaKey ? "mod+" : ""}${event.shiftKey ? "shift+" : ""}${event.key?.toLowerCase()}`;
  if (keys === "mod+s") void (get().readOnly || save().catch(complain));
  else if (keys === "escape") set(get().palette ? { palette: undefined } : { inspected: undefined });
  else if (KEYS[keys] && !isTyping(event) && (keys.startsWith("mod+") || !inPanel(event))) KEYS[keys]();
  else return;
  event.preventDefault();
}

/** React Flow takes Enter on a node for itself, so this listens before it does. */
function onEnter({ key, target }: KeyboardEvent) {
  if (key === "Enter" && target instanceof HTMLElement && target.matches(".react-flow__node"))
    inspect(target.dataset.id);
}

/** The clipboard holds a graph's JSON, so nodes can go to another flow, or come from a file. */
function onCopy(event: ClipboardEvent) {
  const copied = selection();
  if (isTyping(event) || inDialog() || !copied.nodes.length || getSelection()?.toString()) return;
  event.clipboardData?.setData("text/plain", JSON.stringify(writeGraph(copied), null, 2));
  event.preventDefault();
  if (event.type === "cut") removeSelected();
}

function onPaste(event: ClipboardEvent) {
  if (isTyping(event) || inDialog()) return;
  const content = asObject(guess(event.clipboardData?.getData("text/plain") ?? ""));
  insert(placed(asObject(content.flow_data ?? content)));
}

export function useShortcuts() {
  useEffect(() => {
    const listening = new AbortController();
    const options = { signal: listening.signal };
    addEventListener("keydown", onKey, options);
    addEventListener("keydown", onEnter, { ...options, capture: true });
    document.addEventListener("copy", onCopy, options);
    document.addEventListener("cut", onCopy, options);
    document.addEventListener("paste", onPaste, options);
    addEventListener("beforeunload", (event) => isDirty(get()) && event.preventDefault(), options);
    return () => listening.abort();
  }, []);
}
