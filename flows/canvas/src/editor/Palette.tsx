import { useReactFlow } from "@xyflow/react";
import { X } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import type { NodeType } from "../api/types";
import { CARD } from "../graph/layout";
import { NodeTypeIcon } from "../graph/NodeTypeIcon";
import { isStart, nodeTypes } from "../graph/nodeTypes";
import { IconButton } from "../ui/Button";
import { addNode } from "./addNode";
import { closePalette, type Placement, useEditor } from "./store";

export const DRAGGED_TYPE = "application/x-qadra-node";

/** Lists node types by category. A search ranks the start of a name first, then keywords, names and summaries. */
function matching(search: string): NodeType[] {
  const hasStart = useEditor.getState().shown.nodes.some(isStart);
  const offered = [...nodeTypes.values()].filter((nodeType) => nodeType.accepts_edges || !hasStart);
  const all = [...Map.groupBy(offered, (nodeType) => nodeType.category).values()].flat();
  const wanted = search.toLowerCase().replaceAll(" ", "");
  const has = (text: string) => text.toLowerCase().replaceAll(" ", "").indexOf(wanted);
  const matchers: ((nodeType: NodeType) => boolean)[] = [
    (nodeType) => has(nodeType.type) === 0,
    (nodeType) => nodeType.keywords.some((word) => has(word) === 0),
    (nodeType) => has(nodeType.type) > 0,
    (nodeType) => has(nodeType.category + nodeType.summary) >= 0,
  ];
  return [...new Set(matchers.flatMap((matches) => all.filter(matches)))];
}

export function Palette({ placement }: { placement: Placement }) {
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const input = useRef<HTMLInputElement>(null);
  const { screenToFlowPosition } = useReactFlow();
  const id = useId();
  const found = matching(search);
  useEffect(() => placement && input.current?.focus(), [placement]);

  const add = (nodeType: NodeType) =>
    addNode(nodeType, placement, screenToFlowPosition({ x: (innerWidth - CARD.width) / 2, y: innerHeight / 2 }));

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) setActive((active + step + found.length) % found.length);
    else if (event.key === "Enter" && found[active]) add(found[active]);
    else return;
    event.preventDefault();
  }

  return (
    <aside className="q-palette" aria-label="Palette">
      <header>
        <input
          ref={input}
          role="combobox"
          aria-expanded
          aria-controls={id}
          aria-activedescendant={`${id}-${active}`}
          aria-label="Search the node types"
          placeholder="Search the node types"
          value={search}
          onKeyDown={onKeyDown}
          onChange={({ target }) => {
            setSearch(target.value);
            setActive(0);
          }}
        />
        <IconButton icon={X} label="Close the palette" keys="Esc" onClick={closePalette} />
      </header>
      <div id={id} role="listbox" aria-label="Node types">
        {found.map((nodeType, index) => (
          <div key={nodeType.type} role="presentation">
            {!search && nodeType.category !== found[index - 1]?.category && <h3>{nodeType.category}</h3>}
            <div
              id={`${id}-${index}`}
              ref={index === active ? (option) => void option?.scrollIntoView({ block: "nearest" }) : undefined}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              draggable
              onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, nodeType.type)}
              onKeyDown={onKeyDown}
              onClick={() => add(nodeType)}
            >
              <NodeTypeIcon nodeType={nodeType} />
              <div>
                <strong>{nodeType.type}</strong> <small>{nodeType.summary.replaceAll("`", "")}</small>
              </div>
            </div>
          </div>
        ))}
        {!found.length && <p className="q-hint">No node type matches.</p>}
      </div>
    </aside>
  );
}
