import { type KeyboardEvent, useContext, useId, useLayoutEffect, useRef, useState } from "react";
import { type Variable, VariablesContext } from "./control";

type Props = {
  label: string;
  text: string;
  onText: (text: string) => void;
  id?: string;
  placeholder?: string;
  /** In an expression every word may be a variable. In the other modes, only a word after `{{` may be. */
  mode?: "line" | "multiline" | "expression";
};

const NAME = /[\p{L}_][\p{L}\p{N}_.]*$/u;

/** Returns the part of a variable's name that is typed at the end of `before`, if a variable may stand there. */
function typedName(before: string, isExpression: boolean): string | undefined {
  const code = /\{[{%]((?:(?![}%]\}).)*)$/s.exec(before)?.[1] ?? (isExpression ? before : undefined);
  if (code === undefined || /["']/.test(code.replace(/"[^"]*"|'[^']*'/g, ""))) return undefined;
  return code.trim() ? NAME.exec(code)?.[0] : "";
}

export function TemplateInput({ label, text, onText, id, placeholder, mode = "line" }: Props) {
  const variables = useContext(VariablesContext);
  const area = useRef<HTMLTextAreaElement>(null);
  const caretAfterChoice = useRef<number>(undefined);
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(0);
  const listId = useId();
  const typed = caret === undefined ? undefined : typedName(text.slice(0, caret), mode === "expression");
  const suggestions =
    typed === undefined ? [] : (variables ?? []).filter(({ name }) => name.startsWith(typed) && name !== typed);

  useLayoutEffect(() => {
    if (caretAfterChoice.current === undefined) return;
    area.current?.setSelectionRange(caretAfterChoice.current, caretAfterChoice.current);
    caretAfterChoice.current = undefined;
  });

  function choose({ name }: Variable) {
    const [start, after] = [text.slice(0, (caret ?? 0) - (typed?.length ?? 0)), text.slice(caret)];
    const unclosed = /\{\{\s*$/.test(start) && !/^[^{]*\}\}/.test(after);
    const before = unclosed ? `${start.trimEnd()} ${name} }}` : start + name;
    caretAfterChoice.current = before.length;
    setCaret(undefined);
    onText(before + after);
  }

  function onKeyDown(event: KeyboardEvent) {
    const choice = suggestions[active];
    if (!choice || event.nativeEvent.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setActive((active + step + suggestions.length) % suggestions.length);
    else if (event.key === "Enter" || (event.key === "Tab" && text)) choose(choice);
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
        aria-activedescendant={suggestions.length ? `${listId}-${active}` : undefined}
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
          setActive(0);
          onText(target.value);
        }}
      />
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
