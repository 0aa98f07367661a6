import { useReactFlow } from "@xyflow/react";
import { X } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import type { NodeType } from "../api/types";
import { KindIcon } from "../graph/KindIcon";
import { isStart, kinds } from "../graph/kinds";
import { CARD } from "../graph/layout";
import { IconButton } from "../ui/Button";
import { addNode } from "./adding";
import { type Spot, useEditor } from "./store";

export const DRAGGED_TYPE = "application/x-qadra-node";

/** By category; or, for a search, by the start of a name, a keyword, the rest of a name, and then the summary. */
function matching(search: string): NodeType[] {
  const hasStart = useEditor.getState().draft.graph.nodes.some(isStart);
  const offered = [...kinds.values()].filter((kind) => kind.accepts_edges || !hasStart);
  const all = [...Map.groupBy(offered, (kind) => kind.category).values()].flat();
  const wanted = search.toLowerCase().replaceAll(" ", "");
  const has = (text: string) => text.toLowerCase().replaceAll(" ", "").indexOf(wanted);
  const ways: ((kind: NodeType) => boolean)[] = [
    (kind) => has(kind.type) === 0,
    (kind) => kind.keywords.some((word) => has(word) === 0),
    (kind) => has(kind.type) > 0,
    (kind) => has(kind.category + kind.summary) >= 0,
  ];
  return [...new Set(ways.flatMap((matches) => all.filter(matches)))];
}

export function Palette({ spot }: { spot: Spot }) {
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const input = useRef<HTMLInputElement>(null);
  const { screenToFlowPosition } = useReactFlow();
  const id = useId();
  const found = matching(search);
  useEffect(() => spot && input.current?.focus(), [spot]);

  const add = (kind: NodeType) =>
    addNode(kind, spot, screenToFlowPosition({ x: (innerWidth - CARD.width) / 2, y: innerHeight / 2 }));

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
        <IconButton
          icon={X}
          label="Close the palette"
          keys="Esc"
          onClick={() => useEditor.setState({ palette: undefined })}
        />
      </header>
      <div id={id} role="listbox" aria-label="Node types">
        {found.map((kind, index) => (
          <div key={kind.type} role="presentation">
            {!search && kind.category !== found[index - 1]?.category && <h3>{kind.category}</h3>}
            <div
              id={`${id}-${index}`}
              ref={index === active ? (option) => void option?.scrollIntoView({ block: "nearest" }) : undefined}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              draggable
              onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, kind.type)}
              onKeyDown={onKeyDown}
              onClick={() => add(kind)}
            >
              <KindIcon kind={kind} />
              <div>
                <strong>{kind.type}</strong> <small>{kind.summary.replaceAll("`", "")}</small>
              </div>
            </div>
          </div>
        ))}
        {!found.length && <p className="q-hint">No node type matches.</p>}
      </div>
    </aside>
  );
}
