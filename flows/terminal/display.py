"""An execution's steps at a terminal: a line for each as it ends, and below them what is running now."""

from typing import IO, Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from flows.services.streams import Message
from qadra.core import jsonvalues
from qadra.core.commands import printable, symbol

PREVIEW_LENGTH = 100
MAX_RUNNING_LINES = 8


class Display:
    def __init__(self, file: IO[str]) -> None:
        self.console = Console(file=file, highlight=False, soft_wrap=True)
        self._running: dict[str, str] = {}
        self._live = Live(console=self.console, transient=True, refresh_per_second=8, get_renderable=self._footer)

    def __enter__(self) -> None:
        if self.console.is_terminal:
            self._live.start()

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, batch: list[Message]) -> None:
        if lines := [line for message in batch if (line := self._line(message["event"], message["data"]))]:
            self.console.print(Text("\n").join(lines))

    def _line(self, event: str, data: dict[str, Any]) -> Text | None:
        node_id = data.get("node_id", "")
        match event:
            case "node_started":
                self._running[node_id] = ""
            case "node_token" if node_id in self._running:
                self._running[node_id] = (self._running[node_id] + data["text"])[-PREVIEW_LENGTH:]
            case "call_started" if "name" in data.get("about", {}):
                self._running[node_id] = " ".join(str(data["about"].get(key) or "") for key in ("name", "tool")) + " "
            case "child_finished" if "key" not in data:
                self._running[node_id] = f"item {data['index']} {'failed' if 'code' in data else 'finished'}"
            case "node_waiting" if data["kind"] != "children":
                self._running.pop(node_id, None)
                awaited = "for a budget" if data["kind"] == "budget" else "for a person"
                awaited = f"until {data['until']}" if data["kind"] == "timer" else awaited
                return _step("…", "yellow", node_id, f"waits {awaited}")
            case "node_completed":
                self._running.pop(node_id, None)
                writes = ", ".join(f"{key} = {_preview(value)}" for key, value in data.get("writes", {}).items())
                way = f"{symbol('→')} {data['handle']}" if data["handle"] else ""
                return _step("✓", "green", node_id, way, writes[:PREVIEW_LENGTH], data.get("note", ""))
            case "flow_derived":
                again = f'; "{data["asks_again"]}" must be signed again' if "asks_again" in data else ""
                detail = f"the steps above were taken over, and did not run again{again}"
                return _step("↑", "cyan", data["kind"], detail)
            case "node_failed":
                self._running.pop(node_id, None)
                return _step("✗", "red", node_id, data["error"], "(will try again)" if "retry_at" in data else "")
        return None

    def _footer(self) -> RenderableType:
        running = list(self._running.items())[:MAX_RUNNING_LINES]
        spinner = "line" if self.console.options.ascii_only else "dots"
        return Group(*(Spinner(spinner, Text(_one_line(f"{node_id}  {text}"))) for node_id, text in running))


def _step(mark: str, colour: str, node_id: str, *details: str) -> Text:
    text = "".join(f"  {_one_line(detail)}" for detail in details if detail)
    return Text.assemble((symbol(mark), colour), " ", (_one_line(node_id), "bold"), (text, "dim"))


def _preview(value: Any) -> str:
    text = jsonvalues.dumps(value, spaced=True)
    return text if len(text) <= 60 else text[:59] + symbol("…")


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")
