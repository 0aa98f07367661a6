"""Lists and objects whose insides are described."""

import pytest

from flows.graph import fields
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import values_of, visit

COLUMNS = ["sku", {"name": "amount", "type": "number"}, {"name": "unit", "options": ["kg", "m"], "default": "kg"}]
LINES = {"name": "lines", "type": "array", "items": {"type": "object", "fields": COLUMNS}}


def taking(*inputs):
    return graph("start>end", start=node("Start", inputs=list(inputs)))


def nested(levels):
    return {"name": "x", "type": "object", "fields": [nested(levels - 1)]} if levels else "x"


@pytest.mark.parametrize(
    ("field", "given", "expected"),
    [
        ({"items": {"type": "integer"}}, "007\n\n9007199254740993", [7, 9007199254740993]),
        ({"items": {"type": "number", "strict": True}, "options": ["1.5", 2]}, ["1.50"], [1.5]),
        (LINES | {"name": "x"}, [{"sku": "1.10", "amount": "1.10"}], [{"sku": "1.10", "amount": 1.1, "unit": "kg"}]),
        ({"type": "object", "fields": [{"name": "ok", "type": "boolean"}]}, {"ok": "true"}, {"ok": True}),
        # Flows may hold these from when `items` was ignored.
        ({"items": {"type": "number"}}, ["007", "ten", None], ["007", "ten", None]),
        ({"items": "number", "options": ["1.5"], "fields": ["a"]}, '["1.5"]', ["1.5"]),
        ({"items": {"type": "string"}}, ["007", 1, None], ["007", 1, None]),
        ({"items": {"type": "object", "properties": {"a": {"type": "number"}}}}, [{"a": "1"}, 2], [{"a": "1"}, 2]),
        ({"items": {"type": ["number", "null"]}, "fields": 3, "multiline": "x"}, ["a"], ["a"]),
        ({"items": {"type": "number"}, "default": ["none"]}, None, ["none"]),
    ],
)
def test_items_are_converted_as_their_field_describes_them(operator, field, given, expected):
    assert operator.run(taking({"name": "x", "type": "array", **field}), {"x": given})["output"] == {"x": expected}


def test_a_refusal_names_each_row_and_column(operator):
    rows = [{"sku": "a", "amount": 1}, {"sku": "b", "amount": "ten", "units": "m"}, 3, {"amount": 1}]
    refusal = operator.start(operator.save(taking(LINES)), {"lines": rows}, expect=400)
    assert refusal["message"].startswith('"lines" is wrong at row 2, column "amount": must be a number, not text')
    assert list(refusal["details"]) == ["lines[1].amount", "lines[1].units", "lines[2]", "lines[3].sku", "lines"]


def test_the_work_and_the_errors_for_a_long_list_are_bounded(operator, monkeypatch):
    flow = operator.save(taking(LINES))
    assert len(operator.start(flow, {"lines": [{}] * 10_000}, expect=400)["details"]) == fields.MAX_PROBLEMS + 1
    monkeypatch.setattr(fields, "MAX_CELLS", 5)
    refusal = operator.start(flow, {"lines": [{"sku": "a", "amount": 1}] * 2}, expect=400)
    assert refusal["message"] == '"lines" has more than 5 cells'


@pytest.mark.parametrize(
    ("field", "warning"),
    [
        (LINES | {"items": {"fields": [{"name": "scan", "type": "file"}]}}, "a file cannot be inside"),
        (LINES | {"items": {"type": "file"}}, "a file cannot be inside"),
        (LINES | {"items": {"type": "number", "fields": ["a"]}}, "items that have fields are objects"),
        (LINES | {"items": {"fields": [{"name": "a", "type": "date"}]}}, "items.fields[0].type: must be 'string'"),
        (LINES | {"default": [{"amount": "ten"}]}, 'its default is wrong at row 1, column "amount"'),
        (LINES | {"items": {"fields": [{"name": "a", "default": "{{ b }}"}]}}, "cannot have templates"),
        (nested(4), "more than 3 levels"),
    ],
)
def test_a_description_that_cannot_work_is_ignored_with_a_warning(operator, field, warning):
    flow = operator.save(taking(field))
    assert warning in flow["problems"][0]["message"]
    given = {field["name"]: [1] if field["type"] == "array" else {"any": 1}}
    assert operator.run(flow, given)["output"] == given


def test_a_question_ignores_columns_that_are_no_templates_and_fails_on_rows_that_do_not_fit(operator):
    broken = asks(LINES | {"items": {"fields": [{"name": "a", "label": "{{"}]}})
    assert operator.run(line(broken))["waiting"][0]["fields"] == [{"name": "lines", "type": "array", "required": True}]
    failed = operator.run(line(asks(LINES | {"default": "{{ rows }}"})), {"rows": [{"amount": "ten"}]})
    assert 'is wrong at row 1, column "amount"' in failed["error"]


def test_templates_fill_a_table_that_a_person_completes(operator):
    columns = ["sku", {"name": "account", "label": "Account of {{ year }}", "options": ["{{ accounts }}"]}]
    question = asks({"name": "lines", "type": "array", "items": {"fields": columns}, "default": "{{ lines }}"})
    rows = [{"sku": 1001, "shelf": 4}, {"sku": "{{ year }}", "account": "b"}]
    paused = operator.run(line(question), {"lines": rows, "accounts": ["a", "b"], "year": 2026})
    assert operator.answer(paused, {}, expect=400)["details"]["lines[0].account"] == "is required"

    browser, url = visit(operator), f"/inbox/{paused['waiting'][0]['wait_id']}/"
    page = browser.get(url)
    assert "Account of 2026" in page.words
    browser.post(url, values_of(page) | {"answer-lines.account": ["a", "b"]})
    lines = [{"sku": "1001", "account": "a"}, {"sku": "{{ year }}", "account": "b"}]
    assert operator.rested(paused)["output"]["lines"] == lines


@pytest.mark.parametrize("count", [400, 1001])
def test_a_table_too_long_to_post_cell_by_cell_comes_back_whole(operator, count):
    rows = [{"sku": f"0{number}", "amount": number, "unit": "m"} for number in range(count)]
    paused = operator.run(line(asks(LINES | {"default": "{{ rows }}", "required": True})), {"rows": rows})
    browser, url = visit(operator), f"/inbox/{paused['waiting'][0]['wait_id']}/"
    browser.post(url, browser.fill(url))
    assert operator.rested(paused)["output"]["lines"] == rows
