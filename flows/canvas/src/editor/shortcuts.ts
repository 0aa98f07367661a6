import { useEffect } from "react";
import { asObject, parseOrText } from "../api/json";
import { type Graph, writeGraph } from "../graph/graph";
import { freePosition, readAndLayOut } from "../graph/layout";
import { showAlert, showError } from "../ui/Toasts";
import { idsOf, keysInCommon, paste, remove } from "./edits";
import { save } from "./save";
import { editGraph, inspect, openPalette, redo, select, selectedIds, undo, useEditor } from "./store";

const { getState: get, setState: set } = useEditor;

export const removeSelected = () =>
  editGraph((graph) => remove(graph, selectedIds(get().nodes), selectedIds(get().edges)));

function selection(): Graph {
  const { shown, nodes } = get();
  const others = nodes.filter((node) => !node.selected).map((node) => node.id);
  return { ...remove(shown, others), invalid: { nodes: [], edges: [] }, extra: {} };
}

function insert(copied: Graph) {
  const first = copied.nodes[0];
  if (!first || get().readOnly) return;
  const before = idsOf(get().shown);
  const common = keysInCommon(get().shown, copied).map((key) => `“${key}”`);
  if (common.length)
    showAlert(`The pasted nodes set ${common.join(", ")}, as this flow does. One value may replace the other.`);
  editGraph((graph) => paste(graph, copied, freePosition(graph, first.position)));
  const added = [...idsOf(get().shown)].filter((id) => !before.has(id));
  select(added);
  set({ inspected: undefined, pasted: added });
}

export const duplicateSelected = () => insert(selection());

const isTyping = (event: Event) => (event.target as Element).closest?.("input, textarea, select, .q-code");
const inPanel = (event: Event) => (event.target as Element).closest?.(".q-panel");
const inDialog = () => document.querySelector("dialog[open]");

/** These shortcuts apply only while no field has the focus. */
const KEYS: Record<string, () => unknown> = {
  "mod+z": undo,
  "mod+shift+z": redo,
  "mod+y": redo,
  "mod+a": () => select(get().nodes.map((node) => node.id)),
  "mod+d": duplicateSelected,
  delete: removeSelected,
  backspace: removeSelected,
  n: () => get().readOnly || openPalette(),
};

function onKey(event: KeyboardEvent) {
  if (event.defaultPrevented || event.altKey || inDialog()) return;
  const keys = `${event.ctrlKey || event.metaKey ? "mod+" : ""}${event.shiftKey ? "shift+" : ""}${event.key?.toLowerCase()}`;
  if (keys === "mod+s") void (get().readOnly || save().catch(showError));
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
  const content = asObject(parseOrText(event.clipboardData?.getData("text/plain") ?? ""));
  insert(readAndLayOut(asObject(content.flow_data ?? content)));
}

export function useShortcuts() {
  useEffect(() => {
    const controller = new AbortController();
    const options = { signal: controller.signal };
    addEventListener("keydown", onKey, options);
    addEventListener("keydown", onEnter, { ...options, capture: true });
    document.addEventListener("copy", onCopy, options);
    document.addEventListener("cut", onCopy, options);
    document.addEventListener("paste", onPaste, options);
    return () => controller.abort();
  }, []);
}
