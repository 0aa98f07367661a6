import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { pluralize } from "../ui/format";
import { ProblemList } from "../ui/ProblemList";
import { inspect, openGraph, updateDraft, useEditor } from "./store";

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
  const graph = useEditor((state) => state.draft.graph);
  const { invalid } = graph;
  const invalidCount = invalid.nodes.length + invalid.edges.length;
  function show(id: string) {
    openGraph([]);
    inspect(id);
    onClose();
  }
  return (
    <Dialog title="Problems" onClose={onClose}>
      <p className="q-hint">
        {problems.length ? "A draft with errors is saved, but cannot run or be published." : "The checks found none."}
      </p>
      <ProblemList problems={problems} onShow={show} />
      {invalidCount > 0 && (
        <footer>
          <Button
            variant="danger"
            onClick={() => updateDraft({ graph: { ...graph, invalid: { nodes: [], edges: [] } } })}
          >
            Remove {pluralize(invalidCount, "item")} that cannot be drawn
          </Button>
        </footer>
      )}
    </Dialog>
  );
}
