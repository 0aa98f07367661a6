/** The flow's own check names only the node around a graph in place, so a graph that is open is checked by itself. */

import { useEffect } from "react";
import { create } from "zustand";
import { useShallow } from "zustand/react/shallow";
import { useEditor } from "./store";
import { type Checked, checkSoon } from "./validation";

const UNCHECKED: Checked = { problems: [], writes: new Map() };
const useInline = create(() => UNCHECKED);

export function useInlineValidation() {
  const [path, graph] = useEditor(useShallow(({ path, shown }) => [path, path.length ? shown : undefined] as const));
  useEffect(() => (path.length ? () => useInline.setState(UNCHECKED) : undefined), [path]);
  useEffect(() => graph && checkSoon(graph, useInline), [graph]);
}

/** Selects from the problems and written keys of the graph that is shown. */
export function useChecked<T>(pick: (checked: Checked) => T): T {
  const [outer, inner] = [useEditor(useShallow(pick)), useInline(useShallow(pick))];
  return useEditor(({ path }) => path.length > 0) ? inner : outer;
}

export const useProblemsOf = (id: string) =>
  useChecked(({ problems }) => problems.filter((each) => each.node_id === id));
