import type { ReactNode } from "react";
import { useShallow } from "zustand/react/shallow";
import { Button } from "../ui/Button";
import { capitalize } from "../ui/format";
import { withdraw } from "./publishing";
import { mergePublished, save, saveCopy } from "./save";
import { isDeleted, isDirty, useEditor } from "./store";

/** Says in a few words whether the draft is saved. */
export function Standing() {
  const [text, tone] = useEditor(
    useShallow((state) => {
      if (state.readOnly) return ["Read only: editing needs the role operator"];
      if (state.saveError?.code === "unreachable") return ["Offline: not saved", "error"];
      if (state.saveError || state.conflict) return ["Not saved", "error"];
      if (isDirty(state)) return ["Saving…"];
      return [state.stored?.has_changes ? "Draft saved" : `Version ${state.flow.version}`];
    }),
  );
  return (
    <span className="q-standing" role="status" data-tone={tone}>
      {text}
    </span>
  );
}

function Notice({ tone = "warning", text, children }: { tone?: string; text: string; children?: ReactNode }) {
  return (
    <div className={`message q-notice ${tone}`} role={tone === "error" ? "alert" : "note"}>
      <span>{text}</span>
      {children}
    </div>
  );
}

/** Says below the bar what stands between the draft and saving or publishing it, and offers the way on. */
export function DraftNotice({ onConflict, onReview }: { onConflict: () => void; onReview: () => unknown }) {
  const [stored, saveError, deleted, conflict] = useEditor(
    useShallow((state) => [state.stored, state.saveError, isDeleted(state), state.conflict] as const),
  );
  const request = stored?.request;
  if (deleted) {
    return (
      <Notice tone="error" text="This flow has been deleted. What you see is only in this page.">
        <Button onClick={saveCopy}>Save as a copy</Button>
      </Notice>
    );
  }
  if (saveError) {
    const cause = capitalize(saveError.message).replace(/\.?$/, ".");
    return (
      <Notice tone="error" text={`${cause} Keep this page open: your changes are saved as soon as they can be.`}>
        <Button onClick={() => save().catch(() => {})}>Try now</Button>
      </Notice>
    );
  }
  if (conflict) {
    return (
      <Notice tone="error" text="Your changes overlap with someone else’s. Nothing is saved until you choose.">
        <Button onClick={onConflict}>Choose</Button>
      </Notice>
    );
  }
  if (stored?.is_behind) {
    return (
      <Notice text={`Version ${stored.version} was published after this draft began.`}>
        <Button onClick={mergePublished}>Merge it into the draft</Button>
      </Notice>
    );
  }
  if (request?.status === "pending") {
    const text = `Waiting for approval: ${request.requested_by} asked to publish this draft. Any edit withdraws that.`;
    return (
      <Notice text={text}>
        <Button onClick={withdraw}>Withdraw</Button>
        <Button onClick={onReview}>Review</Button>
      </Notice>
    );
  }
  if (request?.status !== "rejected") return null;
  return <Notice text={`${request.decided_by} rejected this draft${request.comment ? `: ${request.comment}` : "."}`} />;
}
