import { useReactFlow, ViewportPortal, type XYPosition } from "@xyflow/react";
import { GripHorizontal, X } from "lucide-react";
import { type KeyboardEvent, type PointerEvent, useState } from "react";
import { IconButton } from "../ui/Button";
import type { Note } from "./notes";

export type NoteHandler = (id: string, changes: Partial<Note> | null) => void;

const KEY_STEP = 10;
const ARROWS: Record<string, XYPosition> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** Draws notes on the canvas. Without `onChange` they can only be read. */
export function NoteLayer({ notes, onChange }: { notes: Note[]; onChange?: NoteHandler }) {
  return (
    <ViewportPortal>
      {notes.map((note) => (
        <NoteCard key={note.id} note={note} onChange={onChange} />
      ))}
    </ViewportPortal>
  );
}

function NoteCard({ note: { id, text, position }, onChange }: { note: Note; onChange?: NoteHandler }) {
  const { getZoom } = useReactFlow();
  // The graph changes only when the note is let go, so that a drag is undone in one step.
  const [drag, setDrag] = useState<{ from: XYPosition; at: XYPosition }>();
  const moved = (by: XYPosition, scale: number) => ({
    x: Math.round(position.x + by.x * scale),
    y: Math.round(position.y + by.y * scale),
  });
  const grip = {
    onPointerDown({ currentTarget, pointerId, clientX, clientY }: PointerEvent) {
      currentTarget.setPointerCapture(pointerId);
      setDrag({ from: { x: clientX, y: clientY }, at: position });
    },
    onPointerMove({ clientX, clientY }: PointerEvent) {
      if (drag) setDrag({ ...drag, at: moved({ x: clientX - drag.from.x, y: clientY - drag.from.y }, 1 / getZoom()) });
    },
    onLostPointerCapture() {
      if (drag) onChange?.(id, { position: drag.at });
      setDrag(undefined);
    },
    onKeyDown(event: KeyboardEvent) {
      const arrow = ARROWS[event.key];
      if (arrow) onChange?.(id, { position: moved(arrow, KEY_STEP) });
      else if (event.key === "Delete" || event.key === "Backspace") onChange?.(id, null);
      else return;
      event.preventDefault();
    },
  };
  const { x, y } = drag?.at ?? position;
  return (
    <div role="note" className="q-note nopan nokey" data-note={id} style={{ transform: `translate(${x}px, ${y}px)` }}>
      {onChange ? (
        <>
          <header>
            <IconButton icon={GripHorizontal} label="Move the note" keys="drag, or arrows" {...grip} />
            <IconButton icon={X} label="Delete the note" onClick={() => onChange(id, null)} />
          </header>
          <textarea
            aria-label="Note"
            placeholder="Write a note"
            rows={Math.max(2, text.split("\n").length)}
            value={text}
            onChange={({ target }) => onChange(id, { text: target.value })}
          />
        </>
      ) : (
        <p>{text}</p>
      )}
    </div>
  );
}
