import pytest

from flows.nodes.registry import graph_of
from flows.services import catalog
from tests.graphs import graph, line, node, sets, when


def loop(**config):
    return node("Loop", items=[1], **config)


@pytest.mark.parametrize(
    ("flow", "node_id", "severity", "words"),
    [
        (graph("a>end"), None, "error", "no Start"),
        (graph("start>end again>end", again=node("Start")), "start", "error", "one Start"),
        (line(node("Conditon")), "n1", "error", 'did you mean "Condition"'),
        (line(node("LLM")), "n1", "error", '"prompt" is required'),
        (line(sets(a="{{ b | }}")), "n1", "error", "syntax"),
        (line(sets(a="{{ b > }}")), "n1", "error", "unexpected end of the expression"),
        (line(node("Code", code="def main(:")), "n1", "error", "line 1"),
        (line(node("Http", connection="{{ which }}")), "n1", "error", "cannot be a template"),
        (line(sets(qadra=1)), "n1", "error", "reserved"),
        ({**line(), "edges": [{"source": "start", "target": "edn"}]}, "start", "error", "not a node"),
        (graph("start>c:yes>end", c=when("true")), "c", "error", '"true", "false"'),
        (graph("start>a:done>end start>b:done>end", a=loop(), b=loop()), "a", "error", "item_key"),
        (line(node("SubFlow", flow=line(node("Nope")))), "n1", "error", "in its flow"),
        (graph("start>end lost>end"), "lost", "warning", "unreachable"),
        (graph("start>a>end start>b>end", a=sets(x=1), b=sets(x=2)), "a", "warning", 'both write "x"'),
        (graph("start>each:body>a>end", each=loop()), "each", "warning", "always leads to End"),
        (graph("start>c:true>a>b>a c:false>b", c=when("true")), "b", "warning", "entered here too"),
        (line(node("Wait", seconds=1, timeout_secnds=2)), "n1", "warning", "timeout_seconds"),
        (line(node("SubFlow", flow={"flow_data": 5})), "n1", "error", "a graph in place"),
        (
            graph("start>end", start=node("Start", inputs=[{"name": "a", "default": "{{ b }}"}])),
            "start",
            "error",
            "no state",
        ),
        ([], None, "error", '"nodes"'),
    ],
)
def test_a_problem_is_reported_with_its_node(flow, node_id, severity, words):
    found = [(each.node_id, each.severity) for each in graph_of(flow).problems if words in each.message]
    assert (node_id, severity) in found


def test_every_problem_is_reported_at_once():
    assert [each.node_id for each in graph_of(line(node("LLM"), node("Nope"), node("Wait"))).errors] == [
        "n1",
        "n2",
        "n3",
    ]


@pytest.mark.parametrize("example", catalog.examples(), ids=lambda example: example.name)
def test_an_example_has_no_problems(example):
    assert graph_of(example.flow_data).problems == []
