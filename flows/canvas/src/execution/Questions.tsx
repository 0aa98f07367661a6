import { oncePerBudget } from "./BudgetCard";
import { QuestionCard } from "./QuestionCard";
import { useExecution } from "./store";

const QUESTIONS_AT_ONCE = 20;

/** Shows what the execution and its children wait for or, with `nodeId`, what one of its own nodes does. */
export function Questions({ nodeId }: { nodeId?: string }) {
  const { id, waiting } = useExecution((state) => state.execution);
  const asked = oncePerBudget(
    waiting.filter((each) => !nodeId || (each.execution_id === id && each.node_id === nodeId)),
  );
  return (
    <>
      {asked.slice(0, QUESTIONS_AT_ONCE).map((question) => (
        <QuestionCard key={question.wait_id} question={question} />
      ))}
      {asked.length > QUESTIONS_AT_ONCE && (
        <p className="q-hint">{asked.length - QUESTIONS_AT_ONCE} more wait behind these.</p>
      )}
    </>
  );
}
