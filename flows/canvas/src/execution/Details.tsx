import type { ReactNode } from "react";
import { useGet } from "../api/hooks";
import type { StateAtEvent } from "../api/types";
import { Alert } from "../ui/Alert";
import { JsonView } from "../ui/JsonView";
import { useExecution } from "./store";

export const DEBOUNCE_MS = 80;

export function Detail({ name, children }: { name: string; children: ReactNode }) {
  if (!children) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Shows the state just after an event, or the part of it that the step which began there read. */
export function StateView({ seq, part, empty }: { seq: number; part: keyof StateAtEvent; empty: string }) {
  const { id } = useExecution((state) => state.execution);
  const { data, error, stale } = useGet<StateAtEvent>(`/flows/executions/${id}/state?seq=${seq}`, DEBOUNCE_MS);
  if (error) return <Alert tone="error">{error.message}</Alert>;
  return (
    <div aria-busy={stale}>
      {data ? <JsonView value={data[part]} empty={empty} /> : <p className="q-hint">Loading…</p>}
    </div>
  );
}
