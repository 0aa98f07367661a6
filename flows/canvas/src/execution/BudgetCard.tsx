import { useGet } from "../api/hooks";
import type { Me, Question } from "../api/types";
import { StatusIcon } from "../ui/Status";

const TITLE = "Waiting for a budget";

/** Says why steps wait for a budget. Nobody answers this, and an admin is led to the budget instead. */
export function BudgetCard({ question }: { question: Question }) {
  const isAdmin = useGet<Me>("/me").data?.roles.includes("admin");
  return (
    <section className="q-question" aria-label={TITLE}>
      <h3>
        <StatusIcon status="paused" /> {TITLE}
      </h3>
      <p className="prose">{question.prompt}</p>
      <p className="q-hint">
        Nothing is lost, and the execution then goes on by itself.{" "}
        {isAdmin && <a href="/spend/#budgets">Change the budget</a>}
      </p>
    </section>
  );
}

/** Returns one wait for each budget, since all the children of a Map may wait for the same one. */
export function oncePerBudget(questions: Question[]): Question[] {
  const waits = questions.filter(({ kind }) => kind === "budget");
  return [...new Map(waits.map((question) => [question.prompt, question])).values()];
}
