import { useMemo } from "react";
import { urls } from "../api/client";
import { createFlow } from "../api/flows";
import { useGet } from "../api/hooks";
import type { Flow, Page, Version } from "../api/types";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { merge } from "./merge";
import { leaveFor, rebase, save } from "./save";
import { draftOf, fileOf, useEditor } from "./store";

export function ConflictDialog({ theirs }: { theirs: Flow }) {
  const { saved, draft, flow } = useEditor.getState();
  const merged = useMemo(() => merge(saved, draft, draftOf(theirs)), [saved, draft, theirs]);
  const author = useGet<Page<Version>>(`/flows/${theirs.id}/versions?limit=1`).data?.results[0]?.created_by;

  async function saveCopy() {
    const { run_roles, is_tool, title, owners } = flow;
    await leaveFor(urls.flow((await createFlow({ ...fileOf(draft), run_roles, is_tool, title, owners })).id));
  }

  function saveBoth() {
    rebase(theirs, merged.draft);
    return save();
  }

  return (
    <Dialog title="Someone else has saved this flow" onClose={() => useEditor.setState({ conflict: undefined })}>
      <p>
        {author ?? "Someone"} saved version {theirs.version} while you were editing version {flow.version}.{" "}
        {merged.overlaps.length
          ? `Some changes overlap. Theirs stay in version ${theirs.version}.`
          : "Your changes and theirs do not overlap."}
      </p>
      {merged.overlaps.map((clash, index) => (
        <Alert key={index} tone="warning">
          {clash}
        </Alert>
      ))}
      <footer>
        <Button variant="quiet" onClick={() => rebase(theirs)}>
          Take theirs
        </Button>
        <Button onClick={saveCopy}>Save mine as a copy</Button>
        <Button variant="primary" onClick={saveBoth}>
          Merge and save
        </Button>
      </footer>
    </Dialog>
  );
}
