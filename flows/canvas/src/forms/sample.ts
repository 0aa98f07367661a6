/** The sample is the state that the open node is tried on. Template inputs ask for their values on it here. */

import { useEffect, useId } from "react";
import { create } from "zustand";
import type { JsonObject } from "../api/json";
import type { RenderedTemplate } from "../api/types";

export type Template = { text: string; is_expression: boolean };

type Sample = {
  state?: JsonObject;
  /** `templates` holds what each input asks to have rendered, and `rendered` the latest replies, by the input's id. */
  templates: Map<string, Template>;
  rendered: Map<string, RenderedTemplate | undefined>;
};

export const useSample = create<Sample>(() => ({ templates: new Map(), rendered: new Map() }));

function ask(id: string, template?: Template) {
  const templates = new Map(useSample.getState().templates);
  if (template) templates.set(id, template);
  else templates.delete(id);
  useSample.setState({ templates });
}

/** Returns a template's value on the sample. The last one stays until the next comes, so that the form holds still. */
export function useRendered(text: string, isExpression: boolean): RenderedTemplate | undefined {
  const id = useId();
  const isTemplate = isExpression ? !!text.trim() : /\{[{%]/.test(text);
  useEffect(() => {
    if (!isTemplate) return;
    ask(id, { text, is_expression: isExpression });
    return () => ask(id);
  }, [id, text, isExpression, isTemplate]);
  return useSample((sample) => (isTemplate && sample.state ? sample.rendered.get(id) : undefined));
}
