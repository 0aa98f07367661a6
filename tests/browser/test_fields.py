"""The run form and a question's form take the same keys, and give the flow what was typed."""

import pytest
from playwright.sync_api import expect

from tests.browser.canvas import button, card, configs, edit, field, needs_canvas, save
from tests.browser.network import slow_link
from tests.graphs import asks, graph, line, node

COLUMNS = [
    {"name": "sku", "label": "Article"},
    {"name": "amount", "type": "number"},
    {"name": "urgent", "type": "boolean", "default": False},
]
LINES = {"name": "lines", "type": "array", "items": {"fields": COLUMNS}}


class RunForm:
    def __init__(self, page, *fields):
        self.page = page
        edit(page, graph("start>end", start=node("Start", inputs=list(fields))))
        button(page, "Run").click()
        self.send = button(page.get_by_role("dialog"), "Run")

    def received(self):
        self.page.wait_for_url("**/executions/*/")
        [execution] = self.page.api.get("/flows/executions")["results"]
        return execution["input"]


class QuestionForm:
    def __init__(self, page, *fields):
        self.page, self.execution = page, page.api.run(line(asks(*fields, output_key="reply")))
        page.goto(f"/inbox/{self.execution['waiting'][0]['wait_id']}/")
        self.send = button(page, "Send answer")

    def received(self):
        expect(self.send).to_have_count(0)
        return self.page.api.rested(self.execution)["state"]["reply"]


both_forms = pytest.mark.parametrize("form_class", [pytest.param(RunForm, marks=needs_canvas), QuestionForm])


def paste(page, label, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    field(page, label).press("Control+v")


@both_forms
def test_enter_sends_a_form_once_and_a_list_stays_as_typed(person, form_class):
    page = person("olive", "operator")
    form = form_class(
        page,
        "order",
        "address",
        {"name": "letter", "multiline": True},
        {"name": "versions", "type": "array"},
        {"name": "ids", "type": "array", "items": {"type": "integer"}},
    )
    slow_link(page)
    field(page, "Address").focus()
    for key in ("a", "Shift+Enter", "b", "Enter", "c", "Tab", "d", "Enter", "e"):
        page.keyboard.press(key)
    versions = ["1.10", "007", "true"]
    if form_class is RunForm:
        for number, version in enumerate(versions, 1):
            button(page, "Add to Versions").click()
            field(page, f"Versions {number}").press_sequentially(version)
    else:
        field(page, "Versions").fill("\n".join(versions))
    field(page, "Ids").fill("9007199254740993\n007")
    field(page, "Order").fill("A-1")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    texts = {"order": "A-1", "address": "a\nb\nc", "letter": "d\ne"}
    assert form.received() == {**texts, "versions": versions, "ids": [9007199254740993, 7]}


@both_forms
def test_a_table_takes_typed_and_pasted_rows_and_shows_an_error_at_its_cell(person, form_class):
    page = person("olive", "operator", permissions=["clipboard-read", "clipboard-write"])
    form = form_class(page, LINES)
    slow_link(page)
    field(page, "Article, row 1").fill("a mistake")
    page.keyboard.press("Enter")
    button(page, "Add a row").click()
    # With these, the table has more cells than Django takes values in one request.
    many = "".join(f"{number}\t\tn{number}\t\r\n" for number in range(340))
    paste(page, "Article, row 3", f'Amount\tUrgent\tArticle\tShelf\r\nten\tyes\t"1.10\n""b"""\t4\r\n{many}')
    expect(page.get_by_text("Pasted 341 rows, without 1 column that the table lacks.")).to_be_visible()
    page.get_by_label("Remove row 1", exact=True).dblclick()
    form.send.click()

    wrong = field(page, "Amount, row 2")
    expect(wrong).to_have_accessible_description('This must be a number, not text ("ten").')
    wrong.fill("10.50")
    expect(page.locator("td .errorlist")).to_have_count(0)
    form.send.click()
    rest = [{"sku": f"n{number}", "amount": number, "urgent": False} for number in range(340)]
    assert form.received() == {"lines": [{"sku": '1.10\n"b"', "amount": 10.5, "urgent": True}, *rest]}


def test_a_question_s_table_works_without_javascript(person):
    page = person("olive", "operator", java_script_enabled=False)
    default = [{"sku": "old", "amount": 1}, {"sku": "007"}]
    form = QuestionForm(page, LINES | {"default": default}, "note", {"name": "count", "type": "integer"})
    field(page, "Remove row 1").click()
    expect(field(page, "Article, row 1")).to_have_value("007")
    field(page, "Amount, row 1").fill("2")
    button(page, "Add a row").click()
    field(page, "Article, row 3").fill("new")
    field(page, "Amount, row 3").fill("3")
    field(page, "Note").fill("fine\n")
    field(page, "Count").fill("2")
    page.keyboard.press("Enter")
    lines = [{"sku": "007", "amount": 2, "urgent": False}, {"sku": "new", "amount": 3, "urgent": False}]
    assert form.received() == {"lines": lines, "note": "fine", "count": 2}


@needs_canvas
def test_an_author_describes_a_list_s_items_without_json(person):
    page = person("olive", "operator")
    flow = edit(page, graph("start>end", start=node("Start", inputs=[{"name": "lines", "type": "array"}])))
    card(page, "start").click()
    page.get_by_role("group", name="Inputs 1").get_by_text("More", exact=True).click()
    button(page, "Add to Fields").first.click()
    column = page.get_by_role("group", name="Fields 1")
    field(column, "Name").fill("amount")
    field(column, "Type").first.select_option(label="number")
    [saved] = configs(save(page, flow))["start"]["inputs"]
    assert saved["items"] == {"fields": [{"name": "amount", "type": "number"}]}
    button(page, "Run").click()
    expect(field(page, "Amount, row 1")).to_be_visible()
