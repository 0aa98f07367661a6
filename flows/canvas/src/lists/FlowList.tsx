import { Plus, SearchX, Upload, Workflow } from "lucide-react";
import { useRef, useState } from "react";
import { query, urls } from "../api/client";
import { importFlow, mayEdit } from "../api/flows";
import type { Flow, Me } from "../api/types";
import { Button } from "../ui/Button";
import { usePages } from "../ui/loading";
import { Empty, Notice } from "../ui/Notice";
import { complain } from "../ui/Toasts";
import { FlowRow } from "./FlowRow";
import { useFilter } from "./filters";
import { NewFlow } from "./NewFlow";

const TYPING_MS = 150;

export function FlowList({ me }: { me: Me }) {
  const [search, setSearch] = useFilter("search");
  const { rows, error, more, setRows } = usePages<Flow>(`/flows${query({ search })}`, search ? TYPING_MS : 0);
  const [creating, setCreating] = useState(false);
  const picker = useRef<HTMLInputElement>(null);

  function onFile(input: HTMLInputElement) {
    const file = input.files?.[0];
    if (file) importFlow(file).then((flow) => location.assign(urls.flow(flow.id)), complain);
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
              <Button icon={Upload} onClick={() => picker.current?.click()}>
                Import
              </Button>
              <Button icon={Plus} look="primary" onClick={() => setCreating(true)}>
                New flow
              </Button>
            </>
          )}
        </div>
      </header>
      {error && <Notice tone="error">{error.message}</Notice>}
      {rows?.length === 0 && search && <Empty icon={SearchX} title="No flow matches" />}
      {rows?.length === 0 && !search && (
        <Empty icon={Workflow} title="No flows yet">
          <p>{mayEdit(me) ? "Draw one from nothing, or begin with an example." : "An operator can add the first."}</p>
          {mayEdit(me) && <Button onClick={() => setCreating(true)}>See the examples</Button>}
        </Empty>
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
      {more && <Button onClick={more}>Show more</Button>}
      {creating && <NewFlow onClose={() => setCreating(false)} />}
    </div>
  );
}
