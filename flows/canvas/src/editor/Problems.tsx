import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { count, sentence } from "../ui/words";
import { edit, inspect, useEditor } from "./store";

export function ProblemsButton({ onClick }: { onClick: () => void }) {
  const problems = useEditor((state) => state.problems);
  const errors = problems.filter((problem) => problem.severity === "error").length;
  const [icon, tone, words] = errors
    ? [CircleAlert, "error", count(errors, "error")]
    : problems.length
      ? [TriangleAlert, "warning", count(problems.length, "warning")]
      : [CircleCheck, "fine", "No problems"];
  return (
    <Button icon={icon} look="quiet" data-tone={tone} data-shrinks aria-label={words} onClick={onClick}>
      {words}
    </Button>
  );
}

export function Problems({ onClose }: { onClose: () => void }) {
  const problems = useEditor((state) => state.problems);
  const { strays } = useEditor((state) => state.draft.graph);
  const undrawn = strays.nodes.length + strays.edges.length;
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
        <Notice key={index} tone={severity}>
          {node_id && (
            <button type="button" className="q-link" onClick={() => show(node_id)}>
              {node_id}
            </button>
          )}{" "}
          {sentence(message)}
        </Notice>
      ))}
      {undrawn > 0 && (
        <footer>
          <Button look="danger" onClick={() => edit((graph) => ({ ...graph, strays: { nodes: [], edges: [] } }))}>
            Remove {count(undrawn, "item")} that cannot be drawn
          </Button>
        </footer>
      )}
    </Dialog>
  );
}
