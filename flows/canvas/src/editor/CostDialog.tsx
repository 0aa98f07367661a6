import { useState } from "react";
import { useGet } from "../api/hooks";
import type { FlowCost } from "../api/types";
import { Alert } from "../ui/Alert";
import { Dialog } from "../ui/Dialog";
import { pluralize } from "../ui/format";
import { formatCost, formatTokens, UsageTable } from "../ui/usage";
import { useEditor } from "./store";

const PERIODS = [1, 7, 30, 365];

export function CostDialog({ onClose }: { onClose: () => void }) {
  const { flow, draft } = useEditor.getState();
  const [days, setDays] = useState(30);
  const { data, error } = useGet<FlowCost>(`/flows/${flow.id}/cost?days=${days}`);
  const used = Object.entries(data?.nodes ?? {});
  return (
    <Dialog title="Cost" onClose={onClose}>
      <select aria-label="Period" value={days} onChange={({ target }) => setDays(Number(target.value))}>
        {PERIODS.map((each) => (
          <option key={each} value={each}>
            The last {each === 1 ? "day" : pluralize(each, "day")}
          </option>
        ))}
      </select>
      {error && <Alert tone="error">{error.message}</Alert>}
      {data && (
        <dl className="facts">
          <dt>Executions</dt>
          <dd>{data.executions.toLocaleString("en")}</dd>
          <dt>Tokens</dt>
          <dd>{formatTokens(data.usage) || "None"}</dd>
          <dt>Cost</dt>
          <dd>{formatCost(data.usage) || "No model was called"}</dd>
        </dl>
      )}
      {used.length > 0 && <UsageTable used={used} nodes={draft.graph.nodes} />}
      <p className="q-hint">
        At list prices, for the executions that you may see. An unlisted model’s cost is unknown.
      </p>
    </Dialog>
  );
}
