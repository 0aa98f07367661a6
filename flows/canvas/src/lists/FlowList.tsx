import { Plus, SearchX, Upload, Workflow } from "lucide-react";
import { useRef, useState } from "react";
import { queryString, urls } from "../api/client";
import { importFlow, mayEdit } from "../api/flows";
import { usePages } from "../api/hooks";
import type { BriefFlow, Flow, Me } from "../api/types";
import { Alert, EmptyState } from "../ui/Alert";
import { Button } from "../ui/Button";
import { navigate } from "../ui/navigate";
import { showError } from "../ui/Toasts";
import { useAction } from "../ui/useAction";
import { FlowRow } from "./FlowRow";
import { ImportedDialog } from "./ImportedDialog";
import { NewFlowDialog } from "./NewFlowDialog";
import { TYPING_MS, useFilter } from "./useFilter";

const REFRESH_MS = 15_000;

export function FlowList({ me }: { me: Me }) {
  const [search, setSearch] = useFilter("search");
  const path = `/flows${queryString({ search, detail: "brief" })}`;
  const { rows, error, loadMore, refresh, setRows } = usePages<BriefFlow>(path, search ? TYPING_MS : 0, REFRESH_MS);
  const [creating, setCreating] = useState(false);
  const [imported, setImported] = useState<Flow>();
  const picker = useRef<HTMLInputElement>(null);
  const importing = useAction(showError);

  const open = (flow: Flow) =>
    flow.problems.some(({ severity }) => severity === "warning") ? setImported(flow) : navigate(urls.flow(flow.id));

  function closeImported() {
    setImported(undefined);
    refresh().catch(showError);
  }

  function onFile(input: HTMLInputElement) {
    const file = input.files?.[0];
    if (file && !imported) importing.run(() => importFlow(file).then(open));
    input.value = "";
  }

  return (
    <div className="page q-list">
      <header className="page-header">
        <h1>Flows</h1>
        <div className="row">
          <input
            type="search"
            aria-label="Search the flows"
            placeholder="Search"
            maxLength={200}
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
          {mayEdit(me) && (
            <>
              <input
                ref={picker}
                type="file"
                accept=".json"
                aria-label="A flow’s file"
                hidden
                onChange={({ target }) => onFile(target)}
              />
              <Button icon={Upload} aria-busy={importing.busy} onClick={() => picker.current?.click()}>
                Import
              </Button>
              <Button icon={Plus} variant="primary" onClick={() => setCreating(true)}>
                New flow
              </Button>
            </>
          )}
        </div>
      </header>
      {error && <Alert tone="error">{error.message}</Alert>}
      {rows?.length === 0 && search && <EmptyState icon={SearchX} title="No flow matches" />}
      {rows?.length === 0 && !search && (
        <EmptyState icon={Workflow} title="No flows yet">
          <p>{mayEdit(me) ? "Draw one from nothing, or begin with an example." : "An operator can add the first."}</p>
          {mayEdit(me) && <Button onClick={() => setCreating(true)}>See the examples</Button>}
        </EmptyState>
      )}
      {!!rows?.length && (
        <ul className="q-entries" aria-label="Flows">
          {rows.map((flow) => (
            <FlowRow
              key={flow.id}
              me={me}
              flow={flow}
              replace={(by) => setRows((now) => now.flatMap((each) => (each.id === flow.id ? by : [each])))}
            />
          ))}
        </ul>
      )}
      {loadMore && <Button onClick={loadMore}>Show more</Button>}
      {imported && <ImportedDialog flow={imported} onClose={closeImported} />}
      {creating && <NewFlowDialog onClose={() => setCreating(false)} />}
    </div>
  );
}
