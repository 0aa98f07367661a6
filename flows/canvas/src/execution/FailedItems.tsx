import { RotateCw } from "lucide-react";
import { useState } from "react";
import type { FailedItem } from "../api/batches";
import { urls } from "../api/client";
import { usePages } from "../api/hooks";
import { asText } from "../api/json";
import type { Me } from "../api/types";
import { labelOf } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { pluralize } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { RetryItemsDialog } from "./RetryItemsDialog";
import { useExecution } from "./store";
import "../styles/batches.css";

const PAGE_SIZE = 10;
const INLINE_CHARS = 60;

/** Lists the items that the execution's Maps went on past, and offers to run them again. */
export function FailedItems(_: { me: Me }) {
  const count = useExecution((state) => state.execution.failed_items);
  if (!count) return null;
  return (
    <section className="q-failed-items" aria-label="Failed items">
      <header>
        <h3>{pluralize(count, "item")} failed</h3>
        <NextStep />
      </header>
      <ItemList count={count} />
    </section>
  );
}

function NextStep() {
  const { status, withheld, is_agent_run, parent_id, root_id, derived } = useExecution((state) => state.execution);
  const [isOpen, setOpen] = useState(false);
  const retry = derived.find((each) => each.origin_kind === "retry" && !["failed", "cancelled"].includes(each.status));
  if (withheld || is_agent_run || status === "cancelled") return null;
  if (retry) return <a href={urls.execution(retry.id)}>Open the retry</a>;
  if (parent_id) return <a href={urls.execution(root_id)}>Run them again from the root</a>;
  if (status !== "completed" && status !== "failed") return <small>They can run again once it ends.</small>;
  return (
    <>
      <Button icon={RotateCw} onClick={() => setOpen(true)}>
        Run them again
      </Button>
      {isOpen && <RetryItemsDialog onClose={() => setOpen(false)} />}
    </>
  );
}

function ItemList({ count }: { count: number }) {
  const id = useExecution((state) => state.execution.id);
  // The server ignores `count`. It is in the path so that the list is read again when more items fail.
  const path = `/flows/executions/${id}/failed-items?limit=${PAGE_SIZE}&count=${count}`;
  const { rows, error, loadMore } = usePages<FailedItem>(path);
  if (error) return <Alert tone="error">{error.message}</Alert>;
  if (!rows) return <p className="q-hint">Loading…</p>;
  return (
    <>
      <ol>
        {rows.map((row) => (
          <ItemRow key={row.child_id ?? `${row.execution_id} ${row.node_id} ${row.visit} ${row.index}`} {...row} />
        ))}
      </ol>
      {loadMore && <Button onClick={loadMore}>Show more failed items</Button>}
    </>
  );
}

function ItemRow({ within, node_id, visit, index, item, error, child_id }: FailedItem) {
  const nodes = useExecution((state) => state.graph.nodes);
  const outermost = nodes.find((node) => node.id === (within[0]?.node_id ?? node_id));
  // Only the outermost node is in this execution's graph, so the others go by their ids.
  const name = (id: string, depth: number) => (depth === 0 && outermost ? labelOf(outermost) : id);
  const outer = within.map((place, depth) => `${name(place.node_id, depth)}, item ${place.index} › `);
  const text = asText(item);
  return (
    <li>
      <div>
        {child_id ? <a href={urls.execution(child_id)}>Item {index}</a> : <b>Item {index}</b>}{" "}
        <small>
          of {outer.join("")}
          {name(node_id, within.length)}
          {visit > 1 && `, visit ${visit}`}
        </small>
      </div>
      {error !== null && <p>{error}</p>}
      {error !== null &&
        (text.length <= INLINE_CHARS ? (
          <code>{text}</code>
        ) : (
          <details>
            <summary>
              <code>{text.slice(0, INLINE_CHARS)}…</code>
            </summary>
            <JsonView value={item} />
          </details>
        ))}
    </li>
  );
}
