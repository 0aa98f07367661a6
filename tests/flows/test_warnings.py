"""Each flow here can be saved and started, and would then fail or quietly do something else than it says."""

import pytest

from flows.nodes.registry import _graph, graph_of
from tests.graphs import asks, graph, line, node, sets, when


def start(*inputs):
    return node("Start", inputs=list(inputs))


def reads(expression):
    return sets(seen=f"{{{{ {expression} }}}}")


def after_a_choice(reader, **nodes):
    """`x` is set on one arm only, and `y` on the other."""
    edges = "start>c:true>a>r>end c:false>b>r"
    return graph(
        edges, **{"start": start("go"), "c": when("go == 'y'"), "a": sets(x=1), "b": sets(y=1), "r": reader} | nodes
    )


def looping(edges, **options):
    loop = node("Loop", **{"items": "rows"} | options)
    return graph(edges, start=start("rows"), each=loop, a=sets(x=1), r=reads("x"))


def warnings(flow):
    parsed = graph_of(flow)
    assert parsed.errors == []
    return [(problem.node_id, problem.field, problem.message) for problem in parsed.problems]


ROUTER = node("Router", input_key="text", routes=[{"handle": "sales"}])
SWITCH = node("Switch", cases=[{"handle": "big", "expression": "n > 1"}])
CHILD = graph("start>end", start=start({"name": "count", "type": "integer"}, {"name": "note", "default": ""}))


@pytest.mark.parametrize(
    ("flow", "node_id", "field", "words"),
    [
        (graph("start>c:true>end", c=when("n > 1")), "c", None, 'its "false" handle leads nowhere'),
        (graph("start>c:sales>end", c=ROUTER), "c", None, 'its "default" handle leads nowhere'),
        (graph("start>c:default>end", c=SWITCH), "c", None, 'its "big" handle leads nowhere'),
        (graph("start>a>end a:error>log"), "log", None, "it leads nowhere"),
        (graph("start>a:done>end", a=node("Loop", items="rows")), "a", None, '"body" handle leads nowhere'),
        (graph("start>a>b"), None, None, "no path from Start leads to an End"),
        (line(node("SubFlow", flow=graph("start>a"))), "n1", "flow", "in its flow, no path from Start"),
        (after_a_choice(reads("x")), "r", "values", '"x" is set on only some paths to here, by "a"'),
        (after_a_choice(reads("x"), start=start()), "r", "values", "only some paths"),
        (after_a_choice(reads("x is defined or x > 1")), "r", "values", "only some paths"),
        (after_a_choice(reads("(x + 1) | default(0)")), "r", "values", "only some paths"),
        (after_a_choice(asks({"name": "ok", "label": "{{ x }}"})), "r", "fields", "only some paths"),
        (after_a_choice(node("Wait", seconds=1, retry={"attempts": "{{ x }}"})), "r", "retry", "only some paths"),
        (after_a_choice(reads("goo")), "r", "values", 'no node before this one sets it; did you mean "go"?'),
        (after_a_choice(reads("error.message")), "r", "values", '"error" is not set'),
        (
            after_a_choice(reads("go"), start=start({"name": "go", "required": False}), c=when("1")),
            "r",
            "values",
            "optional",
        ),
        (graph("start>a>end start>r>end", a=sets(x=1), r=reads("x")), "r", "values", "does not come before"),
        (graph("start>r>end", start=start("go"), r=reads("seen + 1")), "r", "values", "the first time"),
        (looping("start>each:body>a each:done>r>end"), "r", "values", "only some paths"),
        (looping("start>each:body>a>r each:done>end", collect="z"), "each", "collect", '"z" is not set'),
        (
            graph("start>a:body>b a:done>r>end", a=node("Loop", items=[1]), r=reads("item")),
            *("r", "values", 'the Loop "a" sets it only for its body'),
        ),
        (
            graph("start>q>r>end q:expired>r", q=asks("x", expires_seconds=9), r=reads("x")),
            *("r", "values", "only some paths"),
        ),
        (
            line(sets(rate=2), node("Map", items=[1], flow=line(reads("item * rate")))),
            *("n2", "flow", 'in its flow, node "n1": "rate" is not set: this flow sees only its input'),
        ),
        (graph("start>end", start=start("order-id")), "start", "inputs", 'call it "order_id"'),
        (line(sets(**{"unit price": 1})), "n1", "values", 'call it "unit_price"'),
        (line(node("LLM", prompt="?", output_key="true")), "n1", "output_key", 'call it "the_true"'),
        (line(reads("order-id")), "n1", "values", '"order-id" is read as order minus id'),
        (
            graph("start>get-it>r>end", r=reads("get-it.body"), **{"get-it": node("Http", url="https://a.example")}),
            *("r", "values", 'write "get_it"'),
        ),
        (line(reads("http.headers.x-request-id")), "n1", "values", "write http.headers['x-request-id']"),
        (graph("start>r>end", start=start("row"), r=reads("row.order-id")), "r", "values", "write row['order-id']"),
        (line({"type": "Http", "data": {"url": "https://a.example"}, "json": {}}), "n1", "json", 'outside "data"'),
        (line(node("LLM", prompt="?", files=["{{ a }}", "photo"])), "n1", "files", "as in {{ photo }}"),
        (line(node("Http", url="https://a.example", method="PUT", files={"a": "b.pdf"})), "n1", "files", "not a file"),
        (line(asks("ok", assignee="ada")), "n1", "assignee", 'did you mean "assignees"?'),
        (line(node("LLM", prompt="?", collection="hr")), "n1", "collection", "no such option; remove it"),
        (line(node("Wait", seconds=1, retry={"max": 3})), "n1", "retry", 'ignores "retry.max"'),
        (line(asks({"name": "ok", "requird": False})), "n1", "fields", 'ignores "fields[0].requird"'),
        (line(node("SetState", values={}, output_key="x")), "n1", "output_key", "has no result"),
        (line(node("SubFlow", flow=CHILD)), "n1", "input", 'needs the input "count"'),
        (line(node("Map", items=[1], flow=CHILD)), "n1", "input", 'needs the input "count"'),
        (line(node("SubFlow", flow=CHILD, input={"count": "many"})), "n1", "input", "must be a whole number"),
        (line(node("SubFlow", flow=CHILD, input={"count": "{{ n }}", "nte": 1})), "n1", "input", 'mean "note"?'),
    ],
)
def test_a_flow_that_would_go_wrong_has_one_warning_that_says_where(flow, node_id, field, words):
    [(*place, message)] = warnings(flow)
    assert (place, words in message) == ([node_id, field], True), message


@pytest.mark.parametrize(
    "flow",
    [
        graph("start>each:body>c:true>a each:done>end", each=node("Loop", items="rows"), c=when("item > 1")),
        graph("start>end start>c:true>notify", c=when("n > 1")),
        graph("start>c:true>end c:false>stop", c=when("n > 1"), stop=node("Fail")),
        graph("start>sign:approved>end", sign=node("Approval")),
        after_a_choice(reads("x | default(y)")),
        after_a_choice(reads("x.total if x is defined else y")),
        after_a_choice(reads("x is undefined or x > 1")),
        after_a_choice(reads("x if x | default([]) | length > 0 else 0")),
        after_a_choice(reads("x if z is defined else 0"), a=sets(x=1, z=1)),
        after_a_choice(reads("[qadra.now, user_message, null, range(2)]")),
        after_a_choice(sets(text="{% set x = 1 %}{% for y in [x] %}{{ y }}{{ loop.index }}{% endfor %}")),
        after_a_choice(node("Http", url="https://a.example", paginate={"next": "page.body.next"})),
        after_a_choice(node("Map", items=[1], input={"n": "{{ item + index }}"}, flow=line(reads("n")))),
        graph(
            "start>c:true>a>s:some>end c:false>s:none>end s:default>r>end",
            c=when("go"),
            a=sets(x=1),
            r=reads("x"),
            s=node(
                "Switch",
                cases=[{"handle": "none", "expression": "x is undefined"}, {"handle": "some", "expression": "x > 1"}],
            ),
        ),
        graph(
            "start>c:true>a>has:true>r>end c:false>has:false>end",
            c=when("go"),
            a=sets(x=1),
            has=when("x is defined"),
            r=reads("x"),
        ),
        graph(
            "start>c:true>a>r>end c:false>stop start>b>r", c=when("go"), a=sets(x=1), stop=node("Fail"), r=reads("x")
        ),
        graph("start>r>c:true>a>end c:false>again>end", r=reads("x"), c=when("go"), a=sets(x=1), again=reads("x")),
        graph("start>q>r>end", start=start("go"), q=asks(), r=reads("whatever")),
        graph(
            "start>each:body>r>a each:done>end",
            start=start("go"),
            each=node("Loop", items=[1, 2]),
            r=reads("x if index else 0"),
            a=sets(x=1),
        ),
        looping("start>each:body>a each:done>r>end", items=None, **{"while": "index < 3"}),
        looping("start>each:body>a each:done>r>end", items=None, **{"while": "x is undefined"}),
        line(node("ClaimValidation", input_key="text")),
        line(reads("order.total-discount")),
        line(node("Http", url="https://a.example", method="PUT", files={"a": ["{{ scan }}"], "b": ""})),
        graph("start>r>end", start=start("price", "tax"), r=reads("price-tax")),
        graph("start>a>end", start=start("the text"), a=node("Extract", input_key="the text", output_variables=["n"])),
        line(node("Wait", seconds=1, label="Pause", assignee=None)),
    ],
)
def test_a_sound_flow_has_no_warning(flow):
    assert warnings(flow) == []


@pytest.mark.parametrize(
    ("config", "field"),
    [
        (node("LLM"), "prompt"),
        (node("Http", url="https://a.example", json="{{ a | }}"), "json"),
        (node("Http", url="ftp://a.example"), "url"),
        (node("Wait", until="soon"), "until"),
        (node("Wait", seconds=1, retry={"attempts": 0}), "retry"),
        (node("Map", items=[1], flow="other", errors_key="n1"), "errors_key"),
        (node("SubFlow", flow=line(node("Nope"))), "flow"),
        (node("Nope"), None),
    ],
)
def test_an_error_names_its_option(config, field):
    assert [(error.node_id, error.field) for error in graph_of(line(config)).errors] == [("n1", field)]


def test_a_maps_input_reads_keys_that_have_the_names_of_a_templates_own_variables(operator):
    text = "{% for row in row.lines %}{{ row }}{% endfor %}"
    each = node("Map", items=[1], input={"all": "{{ loop }}", "text": text}, flow=line())
    flow = graph("start>loop:done>each>end", loop=node("Loop", items=[1, 2], collect="item"), each=each)
    assert operator.run(flow, {"row": {"lines": ["a", "b"]}})["output"]["each"] == [{"all": [1, 2], "text": "ab"}]


def test_running_a_flow_does_not_look_for_its_warnings(operator):
    flow = after_a_choice(reads("x"))
    saved = operator.save(flow)
    _graph.cache_clear()
    assert operator.run(saved, {"go": "y"})["status"] == "completed"
    assert "problems" not in vars(graph_of(saved["flow_data"]))
