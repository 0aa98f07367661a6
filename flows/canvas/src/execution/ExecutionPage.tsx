import { ReactFlowProvider } from "@xyflow/react";
import { Ban, ChevronLeft, CornerLeftUp, FlaskConical, RotateCw, Workflow } from "lucide-react";
import { useEffect, useState } from "react";
import { urls } from "../api/client";
import { mayEdit } from "../api/flows";
import type { Execution, Me } from "../api/types";
import { NodeHeading } from "../graph/NodeHeading";
import { Button } from "../ui/Button";
import { capitalize } from "../ui/format";
import { OutcomeBadge } from "../ui/OutcomeBadge";
import { Time } from "../ui/Time";
import { CancelDialog } from "./CancelDialog";
import { ExecutionCanvas } from "./ExecutionCanvas";
import { Overview } from "./Overview";
import { Questions } from "./Questions";
import { RetryDialog, SaveTestDialog } from "./ReplayDialogs";
import { useExecution } from "./store";
import { Timeline } from "./Timeline";
import { Visits } from "./Visits";

/** The execution of an agent that was asked directly keeps nothing that it could be replayed from. */
const isReplayable = ({ withheld, is_agent_run }: Execution) => !withheld && !is_agent_run;

export function ExecutionPage({ me }: { me: Me }) {
  const mayFork = useExecution(({ execution }) => mayEdit(me) && isReplayable(execution) && !execution.parent_id);
  return (
    <ReactFlowProvider>
      <ExecutionBar me={me} />
      <div className="q-stage">
        <div className="q-column">
          <ExecutionCanvas />
          <Timeline mayFork={mayFork} />
        </div>
        <Panel me={me} />
      </div>
    </ReactFlowProvider>
  );
}

/** A failure's notice links to `?retry`. That is taken out of the address, so that Back does not ask again. */
function takeRetryLink() {
  if (!new URLSearchParams(location.search).has("retry")) return undefined;
  history.replaceState(null, "", location.pathname);
  return "retry" as const;
}

function ExecutionBar({ me }: { me: Me }) {
  const execution = useExecution((state) => state.execution);
  const syncError = useExecution((state) => state.syncError);
  const [dialog, setDialog] = useState<"cancel" | "retry" | "test" | undefined>(takeRetryLink);
  const onClose = () => setDialog(undefined);
  const { flow_id, flow_version, flow_name, title, parent_id, status } = execution;
  useEffect(() => {
    if (title) document.title = `${title} · ${flow_name} · Qadra`;
  }, [title, flow_name]);
  const mayRetry = status === "failed" && isReplayable(execution) && !parent_id;
  const maySaveTest = ["completed", "failed"].includes(status) && mayEdit(me) && isReplayable(execution) && !!flow_id;
  const mayCancel = !execution.completed_at && (mayEdit(me) || !execution.withheld);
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
      <h1 title={title || undefined}>{title || flow_name}</h1>
      <span className="row" role="status">
        <OutcomeBadge {...execution} />
      </span>
      <span className="q-standing">
        {title && `${flow_name} · `}
        {execution.is_draft ? "Unpublished draft · " : flow_version && `Version ${flow_version} · `}
        <Time at={execution.created_at} />
      </span>
      {syncError && (
        <span className="badge warning" role="alert">
          {capitalize(syncError)}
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
        {maySaveTest && (
          <Button icon={FlaskConical} onClick={() => setDialog("test")}>
            Save as test
          </Button>
        )}
        {mayRetry && (
          <Button icon={RotateCw} variant="primary" onClick={() => setDialog("retry")}>
            Retry
          </Button>
        )}
        {mayCancel && (
          <Button icon={Ban} variant="danger" onClick={() => setDialog("cancel")}>
            Cancel
          </Button>
        )}
      </div>
      {dialog === "retry" && <RetryDialog me={me} onClose={onClose} />}
      {dialog === "test" && <SaveTestDialog onClose={onClose} />}
      {dialog === "cancel" && <CancelDialog onClose={onClose} />}
    </header>
  );
}

function Panel({ me }: { me: Me }) {
  const node = useExecution(({ graph, inspected }) => graph.nodes.find((each) => each.id === inspected));
  return (
    <>
      <aside className="q-panel" aria-label="Execution" hidden={!!node}>
        <Overview me={me} />
      </aside>
      {node && (
        <aside className="q-panel" aria-label="Node" key={node.id}>
          <NodeHeading node={node} onClose={() => useExecution.setState({ inspected: undefined })} />
          <div className="q-panel-body">
            <Questions nodeId={node.id} />
            <Visits node={node} />
          </div>
        </aside>
      )}
    </>
  );
}
