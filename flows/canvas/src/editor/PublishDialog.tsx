import { useEffect, useState } from "react";
import { api } from "../api/client";
import type { PublishPreview } from "../api/types";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { pluralize } from "../ui/format";
import { ProblemList } from "../ui/ProblemList";
import { CaseResults } from "./CaseResults";
import { DifferenceView } from "./DifferenceView";
import { decide, publish } from "./publishing";
import { inTurn, mergePublished } from "./save";
import { inspect, openGraph, useEditor } from "./store";

/** Shows what publishing would change and what speaks against it. A second person decides here too. */
export function PublishDialog({ onClose }: { onClose: () => void }) {
  const { id, name } = useEditor((state) => state.flow);
  const [preview, setPreview] = useState<PublishPreview>();
  const [error, setError] = useState<Error>();
  // The preview changes only when the person acts, so nobody publishes a draft that slipped in while they read.
  const [reviews, setReviews] = useState(0);
  useEffect(() => {
    setPreview(undefined);
    inTurn(() => api.post(`/flows/${id}/publish/preview`)).then(setPreview, setError);
  }, [id, reviews]);

  function reviewAgain(cause?: Error) {
    setError(cause);
    setReviews(reviews + 1);
  }

  return (
    <Dialog title={`Publish ${name}`} wide onClose={onClose}>
      {error && <Alert tone="error">{error.message}</Alert>}
      {!preview && !error && <p className="q-hint">Checking the draft, and running its tests…</p>}
      {preview && <Review preview={preview} onClose={onClose} onOutdated={reviewAgain} />}
    </Dialog>
  );
}

type Props = { preview: PublishPreview; onClose: () => void; onOutdated: (cause?: Error) => void };

function Review({ preview, onClose, onOutdated }: Props) {
  const stored = useEditor((state) => state.stored);
  const [note, setNote] = useState("");
  const { version, problems, tests, is_behind, has_changes, requires_approval } = preview;
  const errors = problems.filter((problem) => problem.severity === "error");
  const failed = tests?.results.filter((result) => !result.passed).length ?? 0;
  const { request } = stored ?? {};
  const pending = request?.status === "pending" && request.revision === preview.revision ? request : undefined;
  const finish = (action: Promise<unknown>) => action.then(onClose, onOutdated);
  const action = requires_approval ? "Ask for approval" : "Publish";

  function show(nodeId: string) {
    openGraph([]);
    inspect(nodeId);
    onClose();
  }

  if (!has_changes) return <p>There is nothing to publish: the draft is the same as version {version}.</p>;
  return (
    <>
      <p className="q-hint">
        This is how the draft{stored?.authors.length ? ` by ${stored.authors.join(", ")}` : ""} differs from version{" "}
        {version}, which triggers, other flows, chat and other members run now.
      </p>
      <DifferenceView before={preview.published_flow_data} after={preview.flow_data} />
      {is_behind && (
        <Alert tone="warning">
          Version {version} was published after this draft began, and publishing the draft would undo it.{" "}
          <Button onClick={() => mergePublished().then(() => onOutdated(), onOutdated)}>Merge it into the draft</Button>
        </Alert>
      )}
      {errors.length > 0 && <p>It cannot be published with {pluralize(errors.length, "error")}.</p>}
      <ProblemList problems={[...errors, ...problems.filter((each) => !errors.includes(each))]} onShow={show} />
      {tests && <CaseResults results={tests.results} />}
      {!tests && !errors.length && <p className="q-hint">The flow has no saved tests.</p>}
      {pending && (
        <p>
          {pending.requested_by} asked for approval{pending.note ? `: “${pending.note}”` : "."}{" "}
          {!pending.can_decide && "Someone else must decide."}
        </p>
      )}
      {(!pending || pending.can_decide) && (
        <footer className="q-publish">
          <input
            aria-label={pending ? "Comment" : "Note"}
            placeholder={pending ? "A comment, if you like" : "What changed and why, if you like"}
            value={note}
            onChange={({ target }) => setNote(target.value)}
          />
          {pending && <Button onClick={() => finish(decide(pending.id, false, note))}>Reject</Button>}
          {pending ? (
            <Button variant="primary" onClick={() => finish(decide(pending.id, true, note))}>
              Approve and publish
            </Button>
          ) : (
            <Button
              variant={failed ? "danger" : "primary"}
              disabled={is_behind || errors.length > 0}
              onClick={() => finish(publish(preview, { note, ignore_tests: failed > 0 }))}
            >
              {failed ? `${action} despite ${pluralize(failed, "failed test")}` : action}
            </Button>
          )}
        </footer>
      )}
    </>
  );
}
