import { useState } from "react";
import { useGet, usePages } from "../api/hooks";
import type { Page, ReplacedDraft, Version } from "../api/types";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Time } from "../ui/Time";
import { showToast } from "../ui/Toasts";
import { DifferenceView } from "./DifferenceView";
import { rollBack } from "./publishing";
import { draftOf, updateDraft, useEditor } from "./store";

type Entry = Version | ReplacedDraft;

const nameOf = (entry: Entry) => ("version" in entry ? `version ${entry.version}` : "this draft");

/** Lists the published versions and the discarded drafts, and shows how each differs from what is published now. */
export function VersionsDialog({ onClose }: { onClose: () => void }) {
  const flow = useEditor((state) => state.flow);
  const { readOnly } = useEditor.getState();
  const { rows, error, loadMore } = usePages<Version>(`/flows/${flow.id}/versions?limit=20`);
  const replaced = useGet<Page<ReplacedDraft>>(readOnly ? null : `/flows/${flow.id}/draft/replaced`).data?.results;
  const [picked, setPicked] = useState<Entry>();
  const [rollbackError, setRollbackError] = useState<Error>();
  const [published] = rows ?? [];
  const shown = picked ?? published;

  function restore(entry: Entry) {
    updateDraft(draftOf(entry));
    showToast("It is now the draft. Undo brings the last one back.");
    onClose();
  }

  const choice = (entry: Entry, title: string, people: (string | null)[], note?: string) => (
    <button
      type="button"
      key={"version" in entry ? entry.version : entry.id}
      aria-current={entry === shown}
      onClick={() => setPicked(entry)}
    >
      <strong>{title}</strong>
      <small>
        <Time at={entry.created_at} />
        {people.map((person) => person && ` · ${person}`)}
      </small>
      {note && <small>{note}</small>}
    </button>
  );

  return (
    <Dialog title="Versions" wide onClose={onClose}>
      {(error ?? rollbackError) && <Alert tone="error">{(error ?? rollbackError)?.message}</Alert>}
      <p className="q-hint">Each is marked with how it differs from the published version.</p>
      <div className="q-versions">
        <nav aria-label="Versions">
          {rows?.map((version) =>
            choice(
              version,
              `Version ${version.version}${version === published ? ", published" : ""}`,
              [version.created_by, version.approved_by && `approved by ${version.approved_by}`],
              version.restores ? `Rolled back to version ${version.restores}` : version.note,
            ),
          )}
          {loadMore && <Button onClick={loadMore}>Show older</Button>}
          {replaced?.map((draft) => choice(draft, "Discarded draft", draft.authors))}
        </nav>
        {shown && published && (
          <DifferenceView key={shown.created_at} before={published.flow_data} after={shown.flow_data} />
        )}
      </div>
      {shown && shown !== published && !readOnly && (
        <footer>
          <Button onClick={() => restore(shown)}>Restore {nameOf(shown)}</Button>
          {"version" in shown && (
            <Button variant="primary" onClick={() => rollBack(shown.version).then(onClose, setRollbackError)}>
              Roll back to version {shown.version}
            </Button>
          )}
        </footer>
      )}
    </Dialog>
  );
}
