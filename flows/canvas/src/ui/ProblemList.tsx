import type { Problem } from "../api/types";
import { Alert } from "./Alert";
import { capitalize } from "./format";

/** Lists a flow's problems. With `onShow`, the name of a problem's node leads to it. */
export function ProblemList({ problems, onShow }: { problems: Problem[]; onShow?: (nodeId: string) => void }) {
  return problems.map(({ node_id, severity, message }, index) => (
    <Alert key={index} tone={severity}>
      {node_id && !onShow && <strong>{node_id}</strong>}
      {node_id && onShow && (
        <button type="button" className="q-link" onClick={() => onShow(node_id)}>
          {node_id}
        </button>
      )}{" "}
      {capitalize(message)}
    </Alert>
  ));
}
