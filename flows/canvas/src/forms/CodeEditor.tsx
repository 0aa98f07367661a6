import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";
import { asText } from "../api/json";
import type { ControlProps } from "./control";

const EXTENSIONS = [
  python(),
  lineNumbers(),
  history(),
  indentOnInput(),
  bracketMatching(),
  indentUnit.of("    "),
  placeholder("def main(amount):\n    return amount * 2"),
  keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab]),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.keyword, color: "var(--brand)" },
      { tag: tags.string, color: "var(--success)" },
      { tag: [tags.number, tags.bool, tags.null], color: "var(--warning)" },
      { tag: tags.function(tags.definition(tags.variableName)), color: "var(--info)" },
      { tag: tags.comment, color: "var(--muted)" },
    ]),
  ),
  EditorView.theme({
    "&": { maxHeight: "55vh", fontSize: "12.5px" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--mono)" },
    ".cm-content": { minHeight: "180px", caretColor: "var(--text)" },
    ".cm-gutters": { border: "none", background: "var(--surface-2)", color: "var(--muted)" },
  }),
];

export default function CodeEditor({ label, value, onChange }: ControlProps) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const text = asText(value ?? "").replace(/\r\n?/g, "\n");
  const edited = useEffectEvent((now: string) => now !== text && onChange(now));
  const create = useEffectEvent((root: ShadowRoot) => {
    const extensions = [
      EXTENSIONS,
      EditorState.readOnly.of(!!root.host.closest("fieldset:disabled")),
      EditorView.contentAttributes.of({ "aria-label": label }),
      EditorView.updateListener.of((update) => update.docChanged && edited(update.state.doc.toString())),
    ];
    return new EditorView({ root, parent: root, doc: text, extensions });
  });
  useEffect(() => {
    if (!host.current) return;
    // In a document CodeMirror adds a <style>, which the content security policy refuses. In a shadow root it does not.
    view.current = create(host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" }));
    return () => view.current?.destroy();
  }, []);
  useEffect(() => {
    const now = view.current?.state.doc.toString() ?? text;
    if (now !== text) view.current?.dispatch({ changes: { from: 0, to: now.length, insert: text } });
  }, [text]);
  return <div className="q-code" ref={host} />;
}
