"""The actions of `qadra flow` on flows and their files."""

import json
import sys
from pathlib import Path
from typing import Any

from django.conf import settings

from flows.graph.flow_file import FlowFile, read_flow
from flows.models import Flow
from flows.services import access, catalog, checking
from flows.services.schemas import FlowResponse
from qadra.core import db
from qadra.core.commands import BAD_INPUT, Subcommands
from qadra.core.errors import Invalid, NotFound


class FileActions(Subcommands):
    def add_actions(self) -> None:
        super().add_actions()
        self.action("check", self.check_flow).add_argument("source", metavar="FILE|NAME")
        load = self.action("import", self.import_flows)
        load.add_argument("paths", metavar="FILE", nargs="*", type=Path)
        load.add_argument("--examples", action="store_true", help="add those of Qadra's examples that are missing")
        export = self.action("export", self.export)
        export.add_argument("name", metavar="NAME")
        export.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
        self.action("list", self.list_flows)

    def find(self, source: str) -> Flow | FlowFile:
        """Return the flow in the file `source` if there is one, or else the saved flow or the example of that name."""
        path = Path(source)
        if len(source) < 256 and path.exists() and not path.is_dir():
            return read_flow(path, settings.QADRA_RAILS)
        try:
            return access.flow_named(self.actor(), source)
        except NotFound as error:
            if example := next((file for file in catalog.examples() if file.name == source), None):
                return example
            if path.suffix or len(path.parts) > 1:
                return read_flow(path, settings.QADRA_RAILS)
            raise NotFound(error.message.replace("no flow", "no file or flow")) from None

    def check_flow(self, source: str, **_: Any) -> None:
        """Report a flow's problems. Exits with 2 if one is an error."""
        problems = checking.check(self.actor(), self.find(source).flow_data)
        valid = all(problem.severity != "error" for problem in problems)
        text = "\n".join(f"{source}: {problem.severity}: {problem}" for problem in problems)
        self.report({"valid": valid, "problems": [vars(item) for item in problems]}, text or f"{source}: no problems")
        if not valid:
            sys.exit(BAD_INPUT)

    def import_flows(self, paths: list[Path], examples: bool, **_: Any) -> None:
        """Save flows from files. One whose name is taken is that flow's next version, unless that requires approval."""
        if not (paths or examples):
            raise Invalid("give a FILE, or --examples")
        actor = self.actor(create_tenant=True)
        files = [read_flow(path, settings.QADRA_RAILS) for path in paths]
        with db.writing():
            flows = [catalog.import_file(actor, file) for file in files]
            flows += catalog.import_examples(actor) if examples else []
        saved = [FlowResponse.model_validate(flow) for flow in flows]
        lines = []
        for flow in saved:
            state = f"version {flow.version}"
            if flow.wrote_draft:
                state = f"saved as its draft; {state} stays until `qadra flow publish` is approved"
            elif any(problem.severity == "error" for problem in flow.problems):
                state += ", which has errors and cannot run yet"
            lines.append(f"{flow.name}: {state}")
            lines += [f"  {problem.severity}: {problem}" for problem in flow.problems]
        views = [flow.as_json() for flow in saved]
        is_single = len(paths) == 1 and not examples
        self.report(views[0] if is_single else {"results": views, "next": None}, "\n".join(lines))

    def export(self, name: str, output: Path | None, **_: Any) -> None:
        """Write a saved flow, or an example, as a file."""
        flow = self.find(name)
        content = (catalog.export(flow) if isinstance(flow, Flow) else flow).as_json()
        if output is None:
            self.stdout.write(json.dumps(content, indent=2))
            return
        try:
            output.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        except OSError as error:
            raise Invalid(f"{output}: {error.strerror}") from None
        self.report(content, f"Wrote {output}")

    def list_flows(self, **_: Any) -> None:
        """List the saved flows."""
        flows = access.flows(self.actor()).order_by("-created_at")
        rows = [FlowResponse.model_validate(flow).as_json() for flow in flows]
        columns = ["id", "name", "version", "node_count", "is_active"]
        self.report_list(rows, columns, empty="No flows yet. Try `qadra flow import --examples`.")
