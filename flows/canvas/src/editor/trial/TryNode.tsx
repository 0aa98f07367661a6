import { ChevronDown, ChevronUp, FlaskConical, Send } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api } from "../../api/client";
import { asObject } from "../../api/json";
import type { BriefExecution, Trial } from "../../api/types";
import { ObjectInput } from "../../forms/valueInputs";
import type { GraphNode } from "../../graph/graph";
import { Alert } from "../../ui/Alert";
import { Button, IconButton } from "../../ui/Button";
import { JsonView } from "../../ui/JsonView";
import { formatTime } from "../../ui/Time";
import { useEditor } from "../store";
import { requestOf, useExecutions, usePreview, useSource } from "./source";
import { TrialResult } from "./TrialResult";

const WAIT_SECONDS = 20;

type Tried = { request: string; trial?: Trial; error?: Error };

const nameOf = ({ created_at, status, title }: BriefExecution) =>
  [formatTime(created_at), status, title].filter(Boolean).join(" · ");

/** The foot of a node's panel. It chooses the state that the form's templates are shown on, and tries the node on it. */
export function TryNode({ node }: { node: GraphNode }) {
  const flowId = useEditor((state) => state.flow.id);
  const { executionId: chosen, values, isOpen } = useSource();
  const executions = useExecutions(flowId);
  const execution = executions?.find(({ id }) => id === chosen) ?? executions?.[0];
  const executionId = chosen === null ? null : (execution?.id ?? null);
  const [visit, setVisit] = useState<number>();
  const subject = { node, executionId, visit, values };
  const { past, error } = usePreview(flowId, subject);
  const [tried, setTried] = useState<Tried>();
  const request = JSON.stringify(requestOf(subject));
  const isStale = !!tried && tried.request !== request;
  const turns = useRef(0);
  const result = useRef<HTMLDivElement>(null);
  useEffect(() => void (tried && result.current?.scrollIntoView({ block: "start" })), [tried]);

  async function run(send: boolean) {
    useSource.setState({ isOpen: true });
    const turn = ++turns.current;
    const show = (outcome: Omit<Tried, "request">) => turn === turns.current && setTried({ request, ...outcome });
    try {
      let trial = await api.post(`/flows/${flowId}/trials`, { ...requestOf(subject), send });
      show({ trial });
      while (trial.status === "running") {
        trial = await api.get<Trial>(`/flows/trials/${trial.id}?wait=${WAIT_SECONDS}`);
        show({ trial });
      }
    } catch (cause) {
      show({ error: cause as Error });
    }
  }
  function choose(id: string) {
    useSource.setState({ executionId: id || null });
    setVisit(undefined);
  }
  const trial = tried?.trial;
  return (
    <section className="q-trial" aria-label="Try this node">
      <header>
        <Button icon={FlaskConical} disabled={!executions} onClick={() => run(false)}>
          Try
        </Button>
        <select aria-label="State to try on" value={executionId ?? ""} onChange={({ target }) => choose(target.value)}>
          {executions?.map((each) => (
            <option key={each.id} value={each.id}>
              {nameOf(each)}
            </option>
          ))}
          <option value="">Typed values</option>
        </select>
        <IconButton
          icon={isOpen ? ChevronDown : ChevronUp}
          label={isOpen ? "Hide the trial" : "Show the trial"}
          aria-expanded={isOpen}
          onClick={() => useSource.setState({ isOpen: !isOpen })}
        />
      </header>
      {isOpen && (
        <div className="q-trial-body">
          {error && <Alert tone="error">{error.message}</Alert>}
          {past && (
            <details>
              <summary>{past.visit ? "The state as this node began" : "The last state: this node did not run"}</summary>
              <JsonView value={past.state} />
            </details>
          )}
          {past && past.visits > 1 && (
            <select aria-label="Visit" value={past.visit ?? ""} onChange={({ target }) => setVisit(+target.value)}>
              {Array.from({ length: past.visits }, (_, index) => (
                <option key={index} value={index + 1}>{`Visit ${index + 1} of ${past.visits}`}</option>
              ))}
            </select>
          )}
          <details open={!executionId || undefined}>
            <summary>{executionId ? "Values to change" : "Values"}</summary>
            <ObjectInput
              label="Trial"
              schema={{}}
              value={values}
              onChange={(next) => useSource.setState({ values: asObject(next) })}
            />
          </details>
          <div ref={result} className="q-trial-result" aria-live="polite" data-stale={isStale}>
            {isStale && <p className="q-hint">The node or its state has changed since. Try it again.</p>}
            {tried?.error && <Alert tone="error">{tried.error.message}</Alert>}
            {trial && <TrialResult trial={trial} />}
            {trial?.status === "running" && (
              <Button onClick={() => api.post(`/flows/executions/${trial.id}/cancel`)}>Stop</Button>
            )}
            {trial?.can_send && !isStale && (
              <>
                <p className="q-hint">This runs the node again, and makes this write and any that follow it.</p>
                <Button icon={Send} variant="danger" onClick={() => run(true)}>
                  Send for real
                </Button>
              </>
            )}
          </div>
        </div>
      )}
    </section>
  );
}
