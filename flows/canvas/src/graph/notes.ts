/** Notes are the entries of a graph's `notes` that have an id. Any other entry is kept, and not drawn. */

import type { XYPosition } from "@xyflow/react";
import { asList, asObject, asText, isObject, type JsonObject, withKey } from "../api/json";
import type { Graph } from "./graph";

export type Note = { id: string; text: string; position: XYPosition };

/** These are the dimensions of an empty note, as styles/canvas.css draws it. */
export const NOTE = { width: 200, height: 90 };

export const isNote = (entry: unknown): entry is JsonObject => isObject(entry) && typeof entry.id === "string";

export function notesOf({ extra }: Graph): Note[] {
  const stored = asList(extra.notes).filter(isNote);
  return stored.map(({ id, text, position }, index) => {
    const { x, y } = asObject(position);
    const isPlaced = typeof x === "number" && typeof y === "number";
    const inRow = { x: index * (NOTE.width + 20), y: -NOTE.height - 60 };
    return { id: String(id), text: asText(text ?? ""), position: isPlaced ? { x, y } : inRow };
  });
}

const withNotes = (graph: Graph, notes: unknown[]): Graph => ({
  ...graph,
  extra: withKey(graph.extra, "notes", notes.length ? notes : undefined),
});

/** The id is random, so that the notes that two people add at once are both kept by a merge. */
export const newNote = (position: XYPosition): Note => ({
  id: `note-${Math.random().toString(36).slice(2, 10)}`,
  text: "",
  position: { x: Math.round(position.x), y: Math.round(position.y) },
});

export const addNote = (graph: Graph, note: Note) => withNotes(graph, [...asList(graph.extra.notes), note]);

/** Changes a note, or removes it if `changes` is null. */
export function changeNote(graph: Graph, id: string, changes: Partial<Note> | null): Graph {
  const changed = (note: unknown) =>
    isObject(note) && note.id === id ? (changes ? [{ ...note, ...changes }] : []) : [note];
  return withNotes(graph, asList(graph.extra.notes).flatMap(changed));
}
