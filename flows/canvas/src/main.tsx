import "@xyflow/react/dist/base.css";
import "./styles/controls.css";
import "./styles/frame.css";
import "./styles/canvas.css";
import "./styles/forms.css";
import "./styles/execution.css";
import "./styles/lists.css";
import "./styles/trial.css";
import "./styles/publishing.css";
import type { ReactNode } from "react";
import { createRoot } from "react-dom/client";
import { api } from "./api/client";
import { mayEdit } from "./api/flows";
import type { Execution, Flow, Me, StoredDraft } from "./api/types";
import { EditorPage } from "./editor/EditorPage";
import { openEditor } from "./editor/store";
import { ExecutionPage } from "./execution/ExecutionPage";
import { openExecution } from "./execution/store";
import { loadNodeTypes } from "./graph/nodeTypes";
import { ExecutionList } from "./lists/ExecutionList";
import { FlowList } from "./lists/FlowList";
import { Alert } from "./ui/Alert";
import { Toasts } from "./ui/Toasts";

/** flows/pages/canvas.py names the page, and the record that it shows. */
async function load({ page, id }: DOMStringMap): Promise<ReactNode> {
  if (page === "executions") return <ExecutionList />;
  const record = id && api.get(page === "editor" ? `/flows/${id}` : `/flows/executions/${id}`);
  const [me, shown] = await Promise.all([api.get<Me>("/me"), record, loadNodeTypes()]);
  if (page === "flows") return <FlowList me={me} />;
  if (page === "editor") {
    openEditor(shown as Flow, mayEdit(me) ? await api.get<StoredDraft>(`/flows/${id}/draft`) : undefined);
    return <EditorPage me={me} />;
  }
  await openExecution(shown as Execution);
  return <ExecutionPage me={me} />;
}

const main = document.getElementById("main") as HTMLElement;
const content = await load(main.dataset).catch((error: Error) => (
  <div className="page">
    <Alert tone="error">{error.message}</Alert>
  </div>
));
createRoot(main).render(
  <>
    {content}
    <Toasts />
  </>,
);
