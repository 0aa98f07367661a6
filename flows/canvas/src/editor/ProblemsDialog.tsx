import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { capitalize, pluralize } from "../ui/format";
import { editGraph, inspect, useEditor } from "./store";

export function ProblemsButton({ onClick }: { onClick: () => void }) {
  const problems = useEditor((state) => state.problems);
  const errors = problems.filter((problem) => problem.severity === "error").length;
  const [icon, tone, label] = errors
    ? [CircleAlert, "error", pluralize(errors, "error")]
    : problems.length
      ? [TriangleAlert, "warning", pluralize(problems.length, "warning")]
      : [CircleCheck, "fine", "No problems"];
  return (
    <Button icon={icon} variant="quiet" data-tone={tone} data-shrinks aria-label={label} onClick={onClick}>
      {label}
    </Button>
  );
}

export function ProblemsDialog({ onClose }: { onClose: () => void }) {
  const problems = useEditor((state) => state.problems);
  const { invalid } = useEditor((state) => state.draft.graph);
  const invalidCount = invalid.nodes.length + invalid.edges.length;
  function show(id: string) {
    inspect(id);
    onClose();
  }
  return (
    <Dialog title="Problems" onClose={onClose}>
      <p className="q-hint">
        {problems.length ? "A flow with errors can be saved, but cannot run." : "None. The flow is ready to run."}
      </p>
      {problems.map(({ node_id, severity, message }, index) => (
        <Alert key={index} tone={severity}>
          {node_id && (
            <button type="button" className="q-link" onClick={() => show(node_id)}>
              {node_id}
            </button>
          )}{" "}
          {capitalize(message)}
        </Alert>
      ))}
      {invalidCount > 0 && (
        <footer>
          <Button
            variant="danger"
            onClick={() => editGraph((graph) => ({ ...graph, invalid: { nodes: [], edges: [] } }))}
          >
            Remove {pluralize(invalidCount, "item")} that cannot be drawn
          </Button>
        </footer>
      )}
    </Dialog>
  );
}
