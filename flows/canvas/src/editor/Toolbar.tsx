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
import { Menu } from "../ui/Menu";
import { statisticsUrl } from "../ui/statisticsUrl";
import { Toggle } from "../ui/Toggle";
import { CostDialog } from "./CostDialog";
import { ProblemsButton, ProblemsDialog } from "./ProblemsDialog";
import { SettingsDialog } from "./SettingsDialog";
import { save, setOptions } from "./save";
import { fileOf, isDirty, updateDraft, useEditor } from "./store";
import { TestsDialog } from "./TestsDialog";
import { VersionsDialog } from "./VersionsDialog";

export function Toolbar({ me }: { me: Me }) {
  const [flow, draft, dirty, readOnly] = useEditor(
    useShallow((state) => [state.flow, state.draft, isDirty(state), state.readOnly] as const),
  );
  const [dialog, setDialog] = useState<"problems" | "versions" | "settings" | "tests" | "cost" | "run">();
  const onClose = () => setDialog(undefined);
  const cannotRun = !mayRun(me, flow)
    ? "You may not start this flow"
    : !flow.is_active
      ? "The flow is inactive"
      : undefined;
  useEffect(() => {
    document.title = `${dirty ? "• " : ""}${flow.name} · Qadra`;
  }, [dirty, flow.name]);

  async function run() {
    if (dirty && !(await save())) return;
    setDialog(useEditor.getState().flow.problems.some((problem) => problem.severity === "error") ? "problems" : "run");
  }

  // The server adds the test cases. While it is down, the draft is exported without them, so no work is lost.
  const exportDraft = async () =>
    download(draft.name, {
      ...(await api
        .get<JsonObject>(`/flows/${flow.id}/export`)
        .catch(() => ({ format: 1, run_roles: flow.run_roles, is_tool: flow.is_tool }))),
      ...fileOf(draft),
    });

  return (
    <header className="q-bar">
      <a className="button quiet q-square" href={urls.flows} aria-label="All flows" title="All flows">
        <ChevronLeft />
      </a>
      <input
        className="q-name"
        aria-label="Flow name"
        maxLength={200}
        readOnly={readOnly}
        value={draft.name}
        onChange={({ target }) => updateDraft({ name: target.value }, "name")}
      />
      <span className="q-standing" role="status">
        {readOnly
          ? "Read only: editing needs the role operator"
          : dirty
            ? "Unsaved changes"
            : `Version ${flow.version}`}
      </span>
      <div className="q-bar-end">
        <ProblemsButton onClick={() => setDialog("problems")} />
        <Toggle
          label="Active"
          on={flow.is_active}
          disabled={readOnly}
          onChange={(is_active) => setOptions({ is_active })}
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
        </Menu>
        {!readOnly && (
          <Button title="Ctrl+S" onClick={save}>
            Save
          </Button>
        )}
        <Button icon={Play} variant="primary" disabled={!!cannotRun} title={cannotRun} onClick={run}>
          {dirty ? "Save and run" : "Run"}
        </Button>
      </div>
      {dialog === "problems" && <ProblemsDialog onClose={onClose} />}
      {dialog === "versions" && <VersionsDialog onClose={onClose} />}
      {dialog === "settings" && <SettingsDialog onClose={onClose} />}
      {dialog === "tests" && <TestsDialog onClose={onClose} />}
      {dialog === "cost" && <CostDialog onClose={onClose} />}
      {dialog === "run" && <RunDialog flow={flow} graph={draft.graph} onClose={onClose} />}
    </header>
  );
}
