import { type KeyboardEvent, useContext, useId, useLayoutEffect, useRef, useState } from "react";
import { complete, pathsInto, typedPath, valueAt } from "./completion";
import { type Variable, VariablesContext } from "./control";
import { useRendered, useSample } from "./sample";

type Props = {
  label: string;
  text: string;
  onText: (text: string) => void;
  id?: string;
  placeholder?: string;
  /** In an expression every word may be a variable. In the other modes, only a word after `{{` may be. */
  mode?: "line" | "multiline" | "expression";
};

export function TemplateInput({ label, text, onText, id, placeholder, mode = "line" }: Props) {
  const variables = useContext(VariablesContext);
  const area = useRef<HTMLTextAreaElement>(null);
  const caretAfterChoice = useRef<number>(undefined);
  const [caret, setCaret] = useState<number>();
  const [picked, setPicked] = useState<number>();
  const state = useSample((sample) => sample.state);
  const rendered = useRendered(variables ? text : "", mode === "expression");
  const listId = useId();
  const typed = caret === undefined ? undefined : typedPath(text.slice(0, caret), mode === "expression");
  const { suggestions = [], isWhole } = typed === undefined || !variables ? {} : complete(typed, variables, state);
  const active = picked ?? (isWhole ? -1 : 0);

  useLayoutEffect(() => {
    if (caretAfterChoice.current === undefined) return;
    area.current?.setSelectionRange(caretAfterChoice.current, caretAfterChoice.current);
    caretAfterChoice.current = undefined;
  });

  function choose({ name }: Variable) {
    const [start, after] = [text.slice(0, (caret ?? 0) - (typed?.length ?? 0)), text.slice(caret)];
    const unclosed = /\{\{\s*$/.test(start) && !/^[^{]*\}\}/.test(after);
    const before = unclosed ? `${start.trimEnd()} ${name} }}` : start + name;
    // The caret stays on a path that can go further.
    const pathEnd = pathsInto(name, valueAt(state, name)).length ? before.lastIndexOf(name) + name.length : undefined;
    caretAfterChoice.current = pathEnd ?? before.length;
    setCaret(pathEnd);
    setPicked(undefined);
    onText(before + after);
  }

  function onKeyDown(event: KeyboardEvent) {
    const choice = suggestions[active];
    if (!suggestions.length || event.nativeEvent.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const tabCompletes = !event.shiftKey && (typed || picked !== undefined);
    if (step) setPicked((Math.max(active + step, -1) + suggestions.length) % suggestions.length);
    else if (choice && (event.key === "Enter" || (event.key === "Tab" && tabCompletes))) choose(choice);
    else if (event.key === "Escape") setCaret(undefined);
    else return;
    event.preventDefault();
  }

  return (
    <div className="q-template">
      <textarea
        ref={area}
        id={id}
        aria-label={label}
        aria-autocomplete={variables ? "list" : undefined}
        aria-controls={suggestions.length ? listId : undefined}
        aria-describedby={rendered && `${listId}-value`}
        aria-activedescendant={suggestions[active] ? `${listId}-${active}` : undefined}
        data-mode={mode}
        data-line={mode !== "multiline" || undefined}
        rows={Math.min(12, Math.max(mode === "multiline" ? 4 : 1, text.split("\n").length))}
        spellCheck={mode === "multiline"}
        placeholder={placeholder}
        value={text}
        onKeyDown={onKeyDown}
        onClick={() => setCaret(text ? undefined : 0)}
        onKeyUp={(event) => /^(ArrowLeft|ArrowRight|Home|End)$/.test(event.key) && setCaret(undefined)}
        onBlur={() => setCaret(undefined)}
        onChange={({ target }) => {
          setCaret(target.selectionStart);
          setPicked(undefined);
          onText(target.value);
        }}
      />
      {rendered && (
        <samp id={`${listId}-value`} className="q-rendered" data-failed={!!rendered.error}>
          {rendered.error ?? rendered.value}
        </samp>
      )}
      {suggestions.length > 0 && (
        <div className="q-suggestions" id={listId} role="listbox" aria-label="Variables">
          {suggestions.map((variable, index) => (
            <div
              key={variable.name}
              id={`${listId}-${index}`}
              ref={index === active ? (option) => void option?.scrollIntoView({ block: "nearest" }) : undefined}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseDown={(event) => {
                event.preventDefault();
                choose(variable);
              }}
            >
              <code>{variable.name}</code> <small>{variable.from}</small>
            </div>
          ))}
        </div>
      )}
    </div>
  );
}
