"""A flow's `title` and `owners`, and what its executions are called."""

import json

import pytest

from tests.flows.test_cases import qadra_flow
from tests.flows.test_retry import fork, retry
from tests.graphs import graph, line, node, sets
from tests.knowledge.uploads import upload
from tests.pages.conftest import visit
from tests.triggers.conftest import add, call, started


def taking(*inputs):
    return graph("start>end", start=node("Start", inputs=list(inputs)))


def test_a_title_is_one_short_line_from_the_checked_input_and_never_stops_a_start(operator):
    inputs = taking("order", {"name": "count", "type": "integer", "default": 2}, {"name": "scan", "type": "file"})
    flow = operator.save(inputs, title="Order {{ order }}:\n{{ 6 // count }} in {{ scan }}, {{ scan.size }} bytes")
    given = {"order": "A\t\x1b1", "scan": upload(operator, "März.txt", "abc")["id"]}
    assert operator.start(flow, given)["title"] == "Order A 1: 3 in März.txt, 3 bytes"
    assert operator.start(flow, given | {"order": "x" * 5000})["title"] == f"Order {'x' * 193}…"
    untitled = operator.run(flow, given | {"count": "0"})
    assert (untitled["status"], untitled["title"]) == ("completed", "")


def test_a_title_that_cannot_work_and_an_owner_who_is_no_member_are_refused(operator, outsider):
    path = f"/flows/{operator.save(taking('order'))['id']}"
    for changes, cause in [
        ({"title": "Order {{ order"}, '"title" is not a template'),
        ({"title": "Order {{ ordr }}"}, 'did you mean "order"'),
        ({"owners": ["olive", "otto"]}, '"otto", who is not a member'),
    ]:
        assert cause in operator.call("PATCH", path, changes, expect=400)["message"]
    saved = operator.call("PATCH", path, {"title": "{{ order }}", "owners": ["OLIVE", "olive"]})
    assert (saved["title"], saved["owners"], saved["version"]) == ("{{ order }}", ["olive"], 1)


@pytest.mark.parametrize(
    ("stray", "warnings"),
    [
        ({"title": None, "format": "json"}, []),
        ({"title": {"en": "Orders"}, "owners": "finance"}, ['"owners" was left out', '"title" was left out']),
        ({"title": "{{ ordr }}", "owners": ["finance"]}, ['"owners" names "finance"', '"title" reads "ordr"']),
    ],
)
def test_a_graph_is_saved_whatever_title_and_owners_come_with_it(operator, tmp_path, stray, warnings):
    file = {"name": "orders", "flow_data": taking("order"), **stray}
    saved = operator.post("/flows", file)
    assert [problem["message"].partition(",")[0] for problem in saved["problems"]] == warnings
    assert (saved["owners"], operator.run(saved, {"order": "7"})["title"]) == (None, "")
    (path := tmp_path / "flow.json").write_text(json.dumps(file | {"format": 1}))
    assert qadra_flow("import", path)[0] == qadra_flow("run", path, "--input", '{"order": "7"}')[0] == 0


def test_children_retries_and_forks_have_titles_and_all_but_forks_name_the_trigger(operator):
    operator.save(line(sets(share="{{ 1 / item }}")), name="each", title="Item {{ item }}")
    flow = operator.save(line(node("Map", items="items", flow="each")), title="{{ items | length }} items")
    hook = add(operator, flow, name="orders")
    call(hook, {"items": [0]})
    failed = operator.rested(started(operator, hook)[0])
    operator.rested(retry(operator, failed))
    forked = operator.rested(fork(operator, failed, 1))
    rows = operator.get("/flows/executions")["results"]
    named = {(row["title"], row["trigger_id"], row["trigger_name"]) for row in rows if row["root_id"] != forked["id"]}
    assert (len(rows), named) == (6, {("1 items", hook["id"], "orders"), ("Item 0", hook["id"], "orders")})
    assert (forked["title"], forked["trigger_id"]) == ("1 items", None)


def test_a_file_carries_the_title_and_those_owners_who_are_members_where_it_is_imported(operator, outsider, tmp_path):
    plain = operator.get(f"/flows/{operator.save(line())['id']}/export")
    assert list(plain) == ["format", "name", "description", "run_roles", "is_tool", "flow_data"]
    flow = operator.save(line(), title="Order {{ order }}", owners=["olive"])
    file = operator.get(f"/flows/{flow['id']}/export") | {"name": "copy"}
    abroad = outsider.post("/flows", file)
    assert (abroad["title"], abroad["owners"]) == ("Order {{ order }}", None)
    (path := tmp_path / "flow.json").write_text(json.dumps(file | {"owners": ["olive", "otto"]}))
    assert '"otto", who is not a member' in qadra_flow("import", path)[1]
    assert json.loads(qadra_flow("run", path, "--input", '{"order": 7}', "--json")[1])["title"] == "Order 7"
    assert "version 1" in qadra_flow("import", path)[1]
    assert operator.get("/flows?search=copy")["results"][0]["owners"] == ["olive"]


def test_the_admin_sets_the_title_and_the_owners(operator):
    flow = operator.save(line())
    url = f"/admin/flows/flow/{flow['id']}/change/"
    given = {"starters": "everyone", "title": "Order {{ order }}", "told": "owners", "owner_names": "olive"}
    assert "not a member" in visit(operator).post(url, given | {"owner_names": "olive, nobody"}).words
    visit(operator).post(url, given)
    saved = operator.get(f"/flows/{flow['id']}")
    assert (saved["title"], saved["owners"]) == ("Order {{ order }}", ["olive"])
