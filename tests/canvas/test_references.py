"""The canvas renames keys of state in TypeScript, and the engine reads them in Python. No result may change."""

import json
from itertools import pairwise
from random import Random

import pytest

from flows.nodes import registry
from tests.graphs import asks, graph, line, node, sets, when

NAMES = ["http", "http_2", "code", "map", "my-node", "my_node_2", "total", "length", "row", "page", "n"]
SEEDS = range(5)


@pytest.fixture(scope="session")
def edited(canvas_script):
    """Gives a function that makes each edit with the canvas's source, and returns the graphs."""
    run = canvas_script("print-edits.js")
    types = [registry.describe(each).model_dump() for each in registry.node_types().values()]
    return lambda *edits: json.loads(run(json.dumps({"types": types, "edits": edits})))


def configs(flow):
    return {each["id"]: each["data"] for each in flow["nodes"]}


class Part:
    """A random chain of nodes, whose results depend on each other. Its last node reports them all under `name`."""

    def __init__(self, name, seed):
        self.random = Random(f"{name} {seed}")
        self.nodes, self.edges, self.key_options = {}, [], []
        self.ids = self.random.sample(NAMES, len(NAMES))
        known = ["given"]
        self.first, self.last = self.chain(known, 3, depth=0)
        self.report = {key: self.text(key) for key in known}
        self.nodes[name] = sets(**{name: self.report})
        self.edges.append(f"{self.last}>{name}")
        self.copied = graph(" ".join(self.edges), **self.nodes)
        whole = [f"start>{self.first}", *self.edges, f"{name}>end"]
        self.alone = graph(" ".join(whole), **self.nodes, end=node("End", output=f"{{{{ {name} }}}}"))

    def text(self, key):
        forms = [
            "K is {{ K }}",
            "{{ {'K': K}.K }} {{ 'K' | length }}",
            "{% for x in [K] %}{{ x }}{% endfor %}",
            "{% set K = [K] %}{{ K }}",
            "{% for http_3 in [1] %}{{ http_3 }}{% endfor %}{{ K if K is defined else 0 }}",
        ]
        return self.random.choice(forms).replace("K", key)

    def chain(self, known, length, depth):
        ends = [self.add(known, depth) for _ in range(length) if self.ids]
        self.edges += [f"{before[1]}>{after[0]}" for before, after in pairwise(ends)]
        return ends[0][0], ends[-1][1]

    def add(self, known, depth):
        """Add a node that reads what is known, and return its id and its way out."""
        random, name = self.random, self.ids.pop()
        one, other, salt = random.choice(known), known[-1], random.randrange(1000)
        # Within a Loop a key is not set twice, since a later round would then read another value than the first.
        own_key = random.choice([None, None, f"{random.choice(NAMES[:3])}{'_in' * depth}_{len(self.ids) * depth}"])
        key, way_out = own_key or name.replace("-", "_"), name
        self.key_options.append((name, "output_key"))
        kind = random.choice(["Code", "SubFlow", "Map", *["Loop", "Loop"] * (depth < 2 and len(self.ids) > 4)])
        if kind == "Code":
            data = {"code": f"def main({one}, b):\n    return [{salt}, {one}, b]"}
            data["input"] = {one: f"{{{{ {one} }}}}", "b": self.text(other)}
        elif kind == "SubFlow":
            data = {"flow": line(output={"v": f"{salt} {{{{ {one} }}}}"}), "input": {one: self.text(other)}}
        elif kind == "Map":
            data = {"items": f"[{one}]", "flow": line(), "input": {"v": [salt, "{{ item }}", self.text(other)]}}
        else:
            item = random.choice(["item", "each"])
            inner = [*known, item]
            first, _ = self.chain(inner, random.randint(1, 2), depth + 1)
            self.edges.append(f"{name}:body>{first}")
            self.key_options.append((name, "item_key"))
            data = {"items": f"[{one}, {salt}]", "item_key": item, "collect": f"[{item}, {inner[-1]}]"}
            way_out = f"{name}:done"
        self.nodes[name] = node(kind, **data, output_key=own_key)
        known.append(key)
        return name, way_out


def output(operator, flow):
    execution = operator.run(flow, {"given": 7})
    assert execution["status"] == "completed", execution["error"]
    return execution["output"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_flow_with_a_part_pasted_into_it_computes_what_both_did(operator, edited, seed):
    host, part = Part("host", seed), Part("part", seed)
    (pasted,) = edited({"graph": host.alone, "copied": part.copied})
    copies = dict(zip(configs(part.copied), list(configs(pasted))[len(host.alone["nodes"]) :], strict=True))
    # The copies run between the host's nodes and its report, so each side would see the other's values if they mixed.
    next(edge for edge in pasted["edges"] if edge["target"] == "host")["target"] = copies[part.first]
    pasted["edges"].append({"source": "part", "target": "host"})
    configs(pasted)["end"]["output"] = {"host": "{{ host }}", "part": "{{ part }}"}
    assert output(operator, pasted) == {"host": output(operator, host.alone), "part": output(operator, part.alone)}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_key_that_is_retyped_through_another_variables_name_changes_no_result(operator, edited, seed):
    part = Part("part", seed)
    name, option = part.random.choice(part.key_options)
    (renamed,) = edited({"graph": part.alone, "id": name, "option": option, "key": "given_twice"})
    assert configs(renamed)[name][option] == "given_twice"
    assert output(operator, renamed) == output(operator, part.alone)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_merge_of_two_peoples_parts_computes_what_each_did(operator, edited, seed):
    given = node("Code", code="def main():\n    return 8")

    def with_part(name):
        # End reads the parts' own results, so it would show it if the two still shared a key.
        part = Part(name, seed)
        edges = " ".join([f"start>given>{part.first}", *part.edges, f"{name}>end"])
        return graph(edges, given=given, end=node("End", output={name: part.report}), **part.nodes)

    base, mine = graph("start>given>end", given=given), with_part("mine")
    (theirs,) = edited({"graph": with_part("theirs"), "id": "given", "option": "output_key", "key": "first"})
    (merged,) = edited({"graph": base, "mine": mine, "theirs": theirs})
    assert output(operator, merged) == output(operator, mine) | output(operator, theirs)


def readers(key):
    """A node for each way to read `key`, beside text that only looks as if it read `http`."""
    value = f"{{{{ {key}.http }}}} http"
    return [
        node("Http", label="{{ http }}", url=value, headers={"http": value}, json={value: [value]}, connection="http"),
        node("Http", paginate={"items": f"page.body[{key}]", "cursor": "http"}, retry={"attempts": f"{{{{ {key} }}}}"}),
        node("Switch", cases=[{"handle": "http", "expression": f"{key} == 'http'"}]),
        node("Router", input_key=key, model=value, routes=[{"handle": "http", "description": value}]),
        node("Extract", input_key=f"{key}.body", output_variables=[{"name": "x", "description": value}]),
        node("ClaimValidation", input_key="http-reply", evidence_key=key),
        asks({"name": "y", "label": value, "options": [value]}, prompt=value, assignees=[value], role="http"),
        node("Code", code="def main(http):\n    return '{{ http }}'", input={"http": value}),
        node("SubFlow", flow=line(output={"a": "{{ http }}"}), input=f"{{{{ {key} }}}}"),
        node("Tool", tool="http", target=value, arguments={"sql": value}),
    ]


def test_every_kind_of_option_follows_and_nothing_else_changes(edited):
    before, after = (line(node("Http"), *readers(key)) for key in ("http", "reply"))
    configs(before)["n1"]["output_key"], configs(after)["n1"]["output_key"] = "http", "reply"
    (renamed,) = edited({"graph": before, "id": "n1", "option": "output_key", "key": "reply"})
    assert configs(renamed) == configs(after)


def test_only_the_nodes_that_are_given_a_renamed_result_follow_it(edited):
    def flow(key):
        return graph(
            "start>check check:true>one>mine>both check:false>two>theirs>both one:error>failed",
            check=when("text"),
            one=node("LLM", prompt="{{ text }}", output_key=key),
            two=node("LLM", output_key="text"),
            mine=sets(a=f"{{{{ {key} }}}}"),
            **{name: sets(a="{{ text }}") for name in ("theirs", "both", "failed")},
        )

    (renamed,) = edited({"graph": flow("text"), "id": "one", "option": "output_key", "key": "reply"})
    assert configs(renamed) == configs(flow("reply"))


def test_a_duplicate_reads_the_copies_beside_it_and_the_originals_of_the_rest(edited):
    first, second = node("LLM", prompt="{{ n1 }} {{ text }}", output_key="text"), sets(a="{{ text }} {{ n1 }}")
    flow = line(node("Http"), first, second)
    copied = graph("n2>n3", n2=first, n3=second)
    duplicated, moved = edited(
        {"graph": flow, "copied": copied}, {"graph": line(output="{{ text }}"), "copied": copied}
    )
    assert configs(duplicated)["n2_2"] == {"prompt": "{{ n1 }} {{ text }}", "output_key": "text_2"}
    assert configs(duplicated)["n3_2"] == {"values": {"a": "{{ text_2 }} {{ n1 }}"}}
    assert configs(moved)["n2"] == first["data"]
