import type { ReactNode } from "react";
import type { Moment } from "../api/types";
import { JsonView } from "../ui/JsonView";
import { useGet } from "../ui/loading";
import { Notice } from "../ui/Notice";
import { useWatched } from "./store";

const SETTLE_MS = 80;

export function Fact({ name, children }: { name: string; children: ReactNode }) {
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

/** The state just after an event, or what the step that began there read of it. */
export function MomentView({ seq, part, empty }: { seq: number; part: keyof Moment; empty: string }) {
  const { id } = useWatched((state) => state.execution);
  const { data, error, stale } = useGet<Moment>(`/flows/executions/${id}/state?seq=${seq}`, SETTLE_MS);
  if (error) return <Notice tone="error">{error.message}</Notice>;
  return (
    <div aria-busy={stale}>
      {data ? <JsonView value={data[part]} empty={empty} /> : <p className="q-hint">Loading…</p>}
    </div>
  );
}
