from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.graphs import asks, line
from tests.pages.conftest import visit
from tests.privacy import keep_to


def ask(member, *fields, **data):
    execution = member.run(line(asks(*fields, output_key="reply", **data)))
    return execution, f"/inbox/{execution['waiting'][0]['wait_id']}/"


def untouched(response):
    """What a browser would post from this page if nothing were changed."""
    posted = {}
    for control in response.page.select("article input[name^=answer], article textarea"):
        if control.name == "textarea":
            posted[control["name"]] = control.text.removeprefix("\n").replace("\n", "\r\n")
        elif control["type"] not in ("radio", "checkbox") or control.has_attr("checked"):
            posted.setdefault(control["name"], []).append(control.get("value", ""))
    return posted


def reply(member, execution):
    return member.rested(execution)["state"]["reply"]


@pytest.mark.parametrize(
    ("field", "typed", "expected"),
    [
        ({}, " two\r\nlines ", " two\nlines "),
        ({"type": "number"}, "-1.5", -1.5),
        ({"type": "integer"}, "9007199254740993", 9007199254740993),
        ({"type": "boolean", "default": True}, "1", False),
        ({"type": "integer", "options": [10, 0]}, "1", 0),
        ({"options": list("abcdefgh")}, "7", "h"),
        ({"type": "array"}, "a, b\r\n\r\n c", ["a, b", "c"]),
        ({"type": "array"}, '[1, {"a": null}]', [1, {"a": None}]),
        ({"type": "array", "options": ["a", 2, "c"]}, ["0", "1"], ["a", 2]),
        ({"type": "array", "options": ["a"], "default": ["a"]}, [], []),
        ({"type": "object"}, '{"a": [1]}', {"a": [1]}),
        ({"default": "cleared"}, "", ""),
    ],
)
def test_what_is_typed_reaches_the_flow_with_its_type(operator, field, typed, expected):
    execution, url = ask(operator, {"name": "x", **field})
    assert "Your answer was sent" in visit(operator).submit(url, {"answer-x": typed}).words
    assert reply(operator, execution) == {"x": expected}


def test_a_form_sent_untouched_gives_the_defaults_and_leaves_out_the_rest(operator):
    defaults = {
        "text": ("string", "\n a\nb"),
        "zero": ("number", 0),
        "no": ("boolean", False),
        "lines": ("array", ["a", "b"]),
        "awkward": ("array", ["[a]", " b", "", 1]),
        "thing": ("object", {"é": 1}),
    }
    fields = [{"name": name, "type": type, "default": value} for name, (type, value) in defaults.items()]
    optional = [{"name": type, "type": type, "required": False} for type in ("string", "boolean", "number", "array")]
    execution, url = ask(operator, *fields, *optional)
    browser = visit(operator)
    browser.post(url, untouched(browser.get(url)))
    assert reply(operator, execution) == {name: value for name, (_, value) in defaults.items()}


def test_a_draft_gets_a_row_for_each_line_as_it_wraps(operator):
    _, url = ask(operator, {"name": "reply", "default": f"Dear Ann,\n\n{'word ' * 30}\n\nSupport"})
    assert visit(operator).get(url).page.select_one("textarea")["rows"] == "7"


def test_a_boolean_is_not_answered_by_leaving_it_alone(operator):
    execution, url = ask(operator, {"name": "ok", "type": "boolean"})
    browser = visit(operator)
    assert browser.post(url, untouched(browser.get(url))).status_code == 400
    assert operator.read(execution)["status"] == "paused"


def test_each_fault_is_shown_at_its_field_and_what_was_typed_stays(operator):
    _, url = ask(operator, "note", {"name": "n", "type": "integer"}, {"name": "o", "type": "object"})
    typed = {"answer-note": "a long thought", "answer-n": ["1.5"], "answer-o": "{oops"}
    refused = visit(operator).post(url, typed)
    assert untouched(refused) == typed
    whole, json = (error.text for error in refused.page.select(".field .errorlist"))
    assert "must be a whole number" in whole
    assert "not valid JSON: line 1, column 2" in json


def test_a_file_stays_attached_when_another_field_is_refused(operator):
    execution, url = ask(operator, {"name": "receipt", "type": "file"}, {"name": "n", "type": "integer"})
    browser = visit(operator)
    assert browser.get(url).page.select_one("article form")["enctype"] == "multipart/form-data"
    refused = browser.post(url, {"answer-receipt": SimpleUploadedFile("taxi.txt", b"12 euros"), "answer-n": "x"})
    assert not refused.page.select_one("[type=file]").has_attr("required")
    kept = refused.page.select_one("[name^=kept]")
    browser.post(url, {kept["name"]: kept["value"], "answer-n": "1"})
    receipt = reply(operator, execution)["receipt"]
    assert receipt["name"] == "taxi.txt"
    assert operator.send("GET", f"/files/{receipt['id']}").content == b"12 euros"


def test_a_file_that_is_missing_unknown_or_too_large_is_refused_at_its_field(operator, settings):
    settings.QADRA_MAX_FILE_BYTES = 3
    _, url = ask(operator, {"name": "receipt", "type": "file"})
    for posted, fault in (
        ({}, "is required"),
        ({"kept-answer-receipt": uuid4()}, "no such file"),
        ({"answer-receipt": SimpleUploadedFile("big.txt", b"four")}, "big.txt is larger than 3 bytes"),
    ):
        assert fault in visit(operator).post(url, posted).page.select_one(".field .errorlist").text


def test_whoever_answers_second_is_told_and_keeps_their_words(operator, admin):
    execution, url = ask(operator, "note")
    visit(operator).post(url, {"answer-note": "first"})
    late = visit(admin).post(url, {"answer-note": "my own words"})
    assert late.status_code == 409
    assert "my own words" in late.words
    assert reply(operator, execution) == {"note": "first"}


def test_a_question_without_fields_takes_nothing_or_any_object(operator):
    for typed, expected in (("", {}), ('{"a": 1}', {"a": 1})):
        execution, url = ask(operator)
        visit(operator).post(url, {"answer-data": typed})
        assert reply(operator, execution) == expected


def test_a_question_is_only_for_those_it_is_put_to(operator, approver, user, outsider):
    execution, url = ask(operator, "note", prompt="Pay Acme?", role="approver")
    for other in (operator, user, outsider):
        assert "Nothing waits for you" in visit(other).get("/inbox/").words
        assert visit(other).get(url).status_code == 404
        assert "Pay Acme?" not in visit(other).post(url, {"answer-note": "no"}).words
    assert "Pay Acme?" in visit(approver).get("/inbox/").words
    visit(approver).post(url, {"answer-note": "yes"})
    assert reply(operator, execution) == {"note": "yes"}


def test_a_withheld_question_is_neither_listed_nor_counted(operator):
    execution, _ = ask(operator, prompt="private")
    assert visit(operator).get("/inbox/").page.select_one(".topbar-count").text == "1"
    keep_to(None, execution)
    assert "Nothing waits for you" in visit(operator).get("/inbox/").words
    assert not visit(operator).get("/inbox/").page.select(".topbar-count, article")


def test_markup_in_a_question_stays_text(operator):
    bold = "<blink>x</blink>"
    _, url = ask(operator, {"name": "x", "label": bold, "description": bold, "options": [bold]}, prompt=bold)
    response = visit(operator).get(url)
    assert response.words.count(bold) == 4
    assert not response.page.select("blink")


def test_an_answer_leads_back_only_to_this_site(operator):
    for back, expected in (("/admin/", "/admin/"), ("//example.invalid/", "/inbox/")):
        assert visit(operator).post(f"{ask(operator)[1]}?next={back}").url == expected
