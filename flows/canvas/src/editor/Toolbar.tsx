import {
  ChartColumn,
  ChevronLeft,
  Coins,
  Download,
  FlaskConical,
  History,
  List,
  Play,
  Settings as SettingsIcon,
  Trash2,
  Undo2,
  Zap,
} from "lucide-react";
import { useEffect, useState } from "react";
import { useShallow } from "zustand/react/shallow";
import { api, urls } from "../api/client";
import { download, mayRun } from "../api/flows";
import type { JsonObject } from "../api/json";
import type { Me } from "../api/types";
import { RunDialog } from "../execution/RunDialog";
import { Button } from "../ui/Button";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { Menu } from "../ui/Menu";
import { statisticsUrl } from "../ui/statisticsUrl";
import { Toggle } from "../ui/Toggle";
import { ConflictDialog } from "./ConflictDialog";
import { CostDialog } from "./CostDialog";
import { DraftNotice, Standing } from "./DraftStatus";
import { FlowName } from "./FlowName";
import { ProblemsButton, ProblemsDialog } from "./ProblemsDialog";
import { PublishDialog } from "./PublishDialog";
import { rollBack } from "./publishing";
import { SettingsDialog } from "./SettingsDialog";
import { changeSettings, discard, synchronize } from "./save";
import { fileOf, type Incoming, isDirty, useEditor } from "./store";
import { TestsDialog } from "./TestsDialog";
import { VersionsDialog } from "./VersionsDialog";

type DialogName = "problems" | "versions" | "settings" | "tests" | "cost" | "run" | "publish" | "discard";

export function Toolbar({ me }: { me: Me }) {
  const [flow, stored, draft, dirty, readOnly, conflict] = useEditor(
    useShallow(
      (state) => [state.flow, state.stored, state.draft, isDirty(state), state.readOnly, state.conflict] as const,
    ),
  );
  const [dialog, setDialog] = useState<DialogName>();
  const [putOff, setPutOff] = useState<Incoming>();
  const onClose = () => setDialog(undefined);
  const hasChanges = dirty || !!stored?.has_changes;
  const cannotRun = !mayRun(me, flow)
    ? "You may not start this flow"
    : !flow.is_active
      ? "The flow is inactive"
      : undefined;
  useEffect(() => {
    document.title = `${dirty ? "• " : ""}${flow.name} · Qadra`;
  }, [dirty, flow.name]);

  /** Opens a dialog that acts on the server's draft, once that is the one in the page. */
  async function openSynchronized(name: () => DialogName | Promise<DialogName>) {
    if (readOnly || (await synchronize())) setDialog(await name());
    else setPutOff(undefined);
  }

  async function runOrProblems() {
    const { flow, draft, stored } = useEditor.getState();
    const { problems } = stored?.has_changes
      ? await api.post("/flows/validate", { flow_data: fileOf(draft).flow_data })
      : flow;
    return problems.some((problem) => problem.severity === "error") ? "problems" : "run";
  }

  const review = () => openSynchronized(() => "publish");

  // The server adds the test cases. While it is down, the draft is exported without them, so no work is lost.
  const exportDraft = async () =>
    download(flow.name, {
      ...(await api
        .get<JsonObject>(`/flows/${flow.id}/export`)
        .catch(() => ({ format: 1, run_roles: flow.run_roles, is_tool: flow.is_tool }))),
      ...fileOf(draft),
    });

  return (
    <>
      <header className="q-bar">
        <a className="button quiet q-square" href={urls.flows} aria-label="All flows" title="All flows">
          <ChevronLeft />
        </a>
        <FlowName />
        <Standing />
        <div className="q-bar-end">
          <ProblemsButton onClick={() => setDialog("problems")} />
          <Toggle
            label="Active"
            on={flow.is_active}
            disabled={readOnly}
            onChange={(is_active) => changeSettings({ is_active })}
          />
          <a className="button quiet" data-shrinks href={urls.executions(flow.id)} aria-label="Executions of this flow">
            <List />
            <span>Executions</span>
          </a>
          <a className="button quiet" data-shrinks href={statisticsUrl(flow.id)} aria-label="Statistics of this flow">
            <ChartColumn />
            <span>Statistics</span>
          </a>
          <Menu label="More">
            <Button icon={History} onClick={() => setDialog("versions")}>
              Versions
            </Button>
            <Button icon={SettingsIcon} onClick={() => setDialog("settings")}>
              Settings
            </Button>
            {!readOnly && (
              <a className="button" href={urls.triggers(flow.id)}>
                <Zap /> Triggers
              </a>
            )}
            {!readOnly && (
              <Button icon={FlaskConical} onClick={() => setDialog("tests")}>
                Tests
              </Button>
            )}
            <Button icon={Coins} onClick={() => setDialog("cost")}>
              Cost
            </Button>
            <Button icon={Download} onClick={exportDraft}>
              Export
            </Button>
            {!readOnly && flow.version > 1 && (
              <Button icon={Undo2} title="Publish the previous version again" onClick={() => rollBack()}>
                Roll back
              </Button>
            )}
            {hasChanges && (
              <Button icon={Trash2} variant="danger" onClick={() => setDialog("discard")}>
                Discard the draft
              </Button>
            )}
          </Menu>
          <Button
            icon={Play}
            variant={readOnly ? "primary" : undefined}
            disabled={!!cannotRun}
            title={cannotRun ?? (hasChanges ? "Run the draft" : undefined)}
            onClick={() => openSynchronized(runOrProblems)}
          >
            Run
          </Button>
          {!readOnly && (
            <Button variant="primary" disabled={!hasChanges} onClick={review}>
              Publish
            </Button>
          )}
        </div>
      </header>
      <DraftNotice onConflict={() => setPutOff(undefined)} onReview={review} />
      {dialog === "problems" && <ProblemsDialog onClose={onClose} />}
      {dialog === "versions" && <VersionsDialog onClose={onClose} />}
      {dialog === "settings" && <SettingsDialog me={me} onClose={onClose} />}
      {dialog === "tests" && <TestsDialog onClose={onClose} />}
      {dialog === "cost" && <CostDialog onClose={onClose} />}
      {dialog === "run" && <RunDialog flow={flow} graph={draft.graph} draft={hasChanges} onClose={onClose} />}
      {dialog === "publish" && !conflict && <PublishDialog onClose={onClose} />}
      {dialog === "discard" && (
        <ConfirmDialog title="Discard the draft?" action="Discard it" onConfirm={discard} onClose={onClose}>
          The canvas goes back to version {flow.version}, for everyone who edits it
          {stored?.authors.length ? `, and loses the changes of ${stored.authors.join(", ")}` : ""}. Undo brings the
          draft back, and so does Versions.
        </ConfirmDialog>
      )}
      {conflict && conflict !== putOff && <ConflictDialog conflict={conflict} onClose={() => setPutOff(conflict)} />}
    </>
  );
}
