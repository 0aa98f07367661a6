import { ReactFlowProvider } from "@xyflow/react";
import { Ban, ChevronLeft, CornerLeftUp, FlaskConical, RotateCw, Workflow } from "lucide-react";
import { useState } from "react";
import { api, urls } from "../api/client";
import { mayEdit } from "../api/flows";
import type { Me } from "../api/types";
import { NodeHeading } from "../graph/NodeHeading";
import { Button } from "../ui/Button";
import { Confirm } from "../ui/Confirm";
import { StatusBadge } from "../ui/Status";
import { Time } from "../ui/Time";
import { sentence } from "../ui/words";
import { RetryDialog, SaveTestDialog } from "./Deriving";
import { ExecutionBoard } from "./ExecutionBoard";
import { Overview } from "./Overview";
import { QuestionCard } from "./QuestionCard";
import { refresh, useWatched } from "./store";
import { Timeline } from "./Timeline";
import { Visits } from "./Visits";

export function ExecutionPage({ me }: { me: Me }) {
  const mayFork = useWatched(({ execution }) => mayEdit(me) && !execution.withheld && !execution.parent_id);
  return (
    <ReactFlowProvider>
      <ExecutionBar me={me} />
      <div className="q-stage">
        <div className="q-column">
          <ExecutionBoard />
          <Timeline mayFork={mayFork} />
        </div>
        <Panel />
      </div>
    </ReactFlowProvider>
  );
}

function ExecutionBar({ me }: { me: Me }) {
  const execution = useWatched((state) => state.execution);
  const trouble = useWatched((state) => state.trouble);
  const [dialog, show] = useState<"cancel" | "retry" | "test">();
  const onClose = () => show(undefined);
  const { id, flow_id, flow_version, parent_id, status, withheld } = execution;
  const mayRetry = status === "failed" && !withheld && !parent_id;
  const mayKeep = ["completed", "failed"].includes(status) && mayEdit(me) && !withheld && !!flow_id;
  const mayCancel = !execution.completed_at && (mayEdit(me) || !execution.withheld);
  const cancel = () => api.post(`/flows/executions/${id}/cancel`).then(refresh);
  return (
    <header className="q-bar">
      <a
        className="button quiet q-square"
        href={urls.executions(flow_id ?? "")}
        aria-label="All executions"
        title="All executions"
      >
        <ChevronLeft />
      </a>
      <h1>{execution.flow_name}</h1>
      <span role="status">
        <StatusBadge status={execution.status} />
      </span>
      <span className="q-standing">
        {flow_version && `Version ${flow_version} · `}
        <Time at={execution.created_at} />
      </span>
      {trouble && (
        <span className="badge warning" role="alert">
          {sentence(trouble)}
        </span>
      )}
      <div className="q-bar-end">
        {parent_id && (
          <a className="button" href={urls.execution(parent_id)}>
            <CornerLeftUp /> Open the parent
          </a>
        )}
        {flow_id && (
          <a className="button" data-shrinks href={urls.flow(flow_id)} aria-label="Open the flow">
            <Workflow />
            <span>Open the flow</span>
          </a>
        )}
        {mayKeep && (
          <Button icon={FlaskConical} onClick={() => show("test")}>
            Save as test
          </Button>
        )}
        {mayRetry && (
          <Button icon={RotateCw} look="primary" onClick={() => show("retry")}>
            Retry
          </Button>
        )}
        {mayCancel && (
          <Button icon={Ban} look="danger" onClick={() => show("cancel")}>
            Cancel
          </Button>
        )}
      </div>
      {dialog === "retry" && <RetryDialog onClose={onClose} />}
      {dialog === "test" && <SaveTestDialog onClose={onClose} />}
      {dialog === "cancel" && (
        <Confirm title="Cancel this execution?" action="Cancel the execution" onConfirm={cancel} onClose={onClose}>
          Its children are cancelled too, and its questions close. What it has done is not undone.
        </Confirm>
      )}
    </header>
  );
}

function Panel() {
  const node = useWatched(({ graph, inspected }) => graph.nodes.find((each) => each.id === inspected));
  const { id, waiting } = useWatched((state) => state.execution);
  const asked = waiting.filter((question) => question.execution_id === id && question.node_id === node?.id);
  return (
    <>
      <aside className="q-panel" aria-label="Execution" hidden={!!node}>
        <Overview />
      </aside>
      {node && (
        <aside className="q-panel" aria-label="Node" key={node.id}>
          <NodeHeading node={node} onClose={() => useWatched.setState({ inspected: undefined })} />
          <div className="q-panel-body">
            {asked.map((question) => (
              <QuestionCard key={question.wait_id} question={question} />
            ))}
            <Visits node={node} />
          </div>
        </aside>
      )}
    </>
  );
}
