"""Finding the node whose tokens are a request's reply, and passing them on from its execution's stream."""

from collections.abc import Sequence

from jinja2 import nodes as jinja

from agents import direct_runs
from agents.nodes.agent import Agent
from agents.openai_api.live_text import LiveText
from flows.engine import snapshots
from flows.graph.structure import Graph
from flows.graph.templates import syntax
from flows.models import Execution
from flows.nodes.basic import End
from flows.nodes.contract import Node
from flows.nodes.llm import LLM
from flows.nodes.registry import graph_of
from flows.services.streams import Message
from flows.status import ExecutionStatus


class TokenRelay:
    """Turns the messages of an execution's stream into the text of its reply."""

    def __init__(self, execution: Execution, stop: Sequence[str]) -> None:
        graph = graph_of(snapshots.flow_data(execution))
        self._node_id: str | None = None
        if execution.status == ExecutionStatus.PENDING:  # a repeated request that joins later has missed tokens
            self._node_id = direct_runs.NODE_ID if execution.is_agent_run else answering_node(graph)
        self.text = LiveText(stop, is_verbatim=isinstance(graph.nodes.get(self._node_id or ""), LLM))

    def read(self, batch: Sequence[Message]) -> str:
        """Return the text that may be sent now that these messages have come."""
        pieces = []
        for message in batch:
            event, data = message["event"], message["data"]
            if self._node_id is None or data.get("node_id") != self._node_id:
                continue
            if event == "node_token":
                self.text.add(data["text"])
            elif event == "node_started":
                self.text.restart_turn()
            elif event == "call_completed":
                self.text.end_model_text()
            # The start of a model's own call is committed late, so it can come in the middle of its tokens.
            elif event == "call_started" and data.get("about", {}).get("kind") not in (None, "model"):
                pieces.append(self.text.end_turn())
        return "".join([*pieces, self.text.take()])


def answering_node(graph: Graph[Node]) -> str | None:
    """Return the id of the node whose tokens are the flow's answer, if the graph shows that there is one."""
    ends = graph.nodes_with_part("end")
    arriving = [edge for edge in graph.edges if edge.target in ends]
    if graph.errors or len(ends) != 1 or len(arriving) != 1:
        return None
    node_id, end_id = arriving[0].source, ends[0]
    leads_straight = graph.edges_from(node_id, None) == arriving
    if leads_straight and _answers_with(graph, end_id, node_id) and _runs_once_and_alone(graph, node_id, end_id):
        return node_id
    return None


def _answers_with(graph: Graph[Node], end_id: str, node_id: str) -> bool:
    """Return whether the End's `answer` is exactly the text that the node streams."""
    end, node = graph.nodes[end_id], graph.nodes[node_id]
    output = end.output.source if isinstance(end, End) and end.output else None
    if not (isinstance(output, dict) and isinstance(answer := output.get("answer"), str)):
        return False
    match syntax.parse(answer).whole if syntax.is_template(answer) else None:
        case jinja.Name(name=key):
            return type(node) is LLM and not node.output_schema and key == node.result_key(node_id)
        case (
            jinja.Getattr(node=jinja.Name(name=key), attr="answer")
            | jinja.Getitem(node=jinja.Name(name=key), arg=jinja.Const(value="answer"))
        ):
            return type(node) is Agent and key == node.result_key(node_id)
    return False


def _runs_once_and_alone(graph: Graph[Node], node_id: str, end_id: str) -> bool:
    """Return whether the node is in no loop, and no branch runs beside it. Such a branch could be a sign-off."""
    topology = graph.topology
    bit = topology.bit.get(node_id)
    if not bit or any(bit & loop for loop in (*topology.body.values(), *topology.cycles.values())):
        return False
    for (source, _), edges in graph.by_handle.items():
        reached = topology.reachable_by(edges) if len(edges) > 1 and source in topology.bit else 0
        if reached & bit and (reached & ~topology.upstream[end_id] or topology.back_edges.intersection(edges)):
            return False
    return True
