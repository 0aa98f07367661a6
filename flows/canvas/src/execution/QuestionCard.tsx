import { useId, useState } from "react";
import { api, urls } from "../api/client";
import { useGet } from "../api/hooks";
import type { JsonObject } from "../api/json";
import type { Approval, Question } from "../api/types";
import { FieldsForm } from "../forms/FieldsForm";
import { FormField } from "../forms/FormField";
import { Button } from "../ui/Button";
import { JsonView } from "../ui/JsonView";
import { StatusIcon } from "../ui/Status";
import { Time } from "../ui/Time";
import { ActionView } from "./ActionView";
import { BudgetCard } from "./BudgetCard";
import { refresh, useExecution } from "./store";

export function QuestionCard({ question }: { question: Question }) {
  const { id } = useExecution((state) => state.execution);
  const { wait_id, kind, prompt, details, role } = question;
  const decides = kind === "approval" && question.can_answer;
  const { data: approval, stale } = useGet<Approval>(decides ? `/approvals/${wait_id}` : null);
  if (decides && stale) return null; // nobody may approve a call before they can read it
  if (kind === "budget") return <BudgetCard question={question} />;
  const title = kind === "approval" ? "Waiting for approval" : "Waiting for an answer";
  const answer = (input: JsonObject) => api.post(`/flows/executions/${id}/input`, { input, wait_id }).then(refresh);
  return (
    <section className="q-question" aria-label={title}>
      <h3>
        <StatusIcon status="paused" /> {title}
      </h3>
      {question.execution_id !== id && (
        <p className="q-hint">
          Asked by <a href={urls.execution(question.execution_id)}>{question.flow_name}</a>
        </p>
      )}
      {approval?.tool ? (
        <ActionView approval={approval} />
      ) : (
        <>
          {prompt && <p className="prose">{prompt}</p>}
          {Object.keys(details).length > 0 && <JsonView value={details} />}
        </>
      )}
      {question.expires_at && (
        <p className="q-hint">
          Expires <Time at={question.expires_at} />.
        </p>
      )}
      {!question.can_answer ? (
        <p className="q-hint">This is for someone with the role {role}.</p>
      ) : kind === "approval" ? (
        <Decision waitId={wait_id} approval={approval} />
      ) : (
        <FieldsForm fields={question.fields} action="Answer" onSubmit={answer} />
      )}
    </section>
  );
}

function Decision({ waitId, approval }: { waitId: string; approval?: Approval }) {
  const id = useId();
  const [comment, setComment] = useState("");
  if (approval?.can_decide === false)
    return <p className="q-hint">Someone else must decide. Nobody signs off on their own request.</p>;
  const decide = (decision: "approve" | "reject") =>
    api.post(`/approvals/${waitId}/${decision}`, { comment }).then(refresh);
  return (
    <div className="q-form">
      <FormField id={id} label="Comment" note="optional">
        <textarea id={id} rows={2} value={comment} onChange={({ target }) => setComment(target.value)} />
      </FormField>
      <footer>
        <Button variant="danger" onClick={() => decide("reject")}>
          Reject
        </Button>
        <Button variant="primary" onClick={() => decide("approve")}>
          Approve
        </Button>
      </footer>
    </div>
  );
}
