"""The approver reads an action as a person would, wherever they meet it."""

import io

import pytest
from django.core.management import call_command

from agents.public import Tool
from tests.agents.chats import page_of
from tests.agents.conftest import own  # noqa: F401
from tests.graphs import line, node
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.tools.conftest import register  # noqa: F401

LETTER = {"to": "ann@example.org\u202e", "text": "Dear <b>Ann</b>,\nstatus approved\x1b[2K\u3164"}
SHOWN = [("To", "ann@example.org\\u202e"), ("Text", "Dear <b>Ann</b>,\nstatus approved\\u001b[2K\\u3164")]


@pytest.fixture(autouse=True)
def _letters(register):  # noqa: F811
    async def send(call):
        return "sent"

    def preview(call):
        return {"To": call.arguments["to"], "Text": call.arguments["text"]}

    register(Tool(name="letter", description="Sends one.", run=send, arguments={"type": "object"}, preview=preview))


def rows_of(card):
    return [(label.text, label.find_next_sibling().text) for label in card.select("dt, th")]


def test_each_card_shows_the_preview_and_folds_the_arguments_away(operator, approver, own, model):  # noqa: F811
    own("letter")
    model.replies[:] = [[("letter", LETTER | {"reason": "She asked."})]]
    conversation = f"/conversations/{operator.post('/conversations', {'agent': 'helper'})['id']}"
    operator.post(f"{conversation}/messages", {"content": "Write to Ann"})
    [asked] = approver.get("/approvals")["results"]
    assert asked["details"] == {"To": LETTER["to"], "Text": LETTER["text"]}
    for card in (
        visit(approver).get("/inbox/").page.select_one("article"),
        visit(approver).get(f"/admin/approvals/approval/{asked['id']}/change/").page.select_one(".approval"),
        page_of(operator, conversation).page.select_one(".request"),
    ):
        assert [row for row in rows_of(card) if row[0] in ("To", "Text")] == SHOWN
        assert '"to": "ann@example.org\\u202e"' in card.select_one("details:not([open]) pre").text
        assert ("The tool's rule is `always`." in card.text, card.select("b")) == (True, [])

    call_command("approval", "show", asked["id"], stdout=(printed := io.StringIO()))
    lines = printed.getvalue().splitlines()
    assert [line.split(maxsplit=1) for line in lines[4:6]] == [["To", SHOWN[0][1]], ["Text", "Dear <b>Ann</b>,"]]
    assert lines[6] == " " * 15 + "status approved\\u001b[2K\\u3164"


def test_a_preview_that_raises_leaves_the_arguments_to_be_read(operator, approver):
    paused = operator.run(line(node("Tool", tool="letter", arguments={"to": "ann@example.org"})))
    card = visit(approver).get("/inbox/").page.select_one("article")
    assert ("ann@example.org" in card.select_one("dd pre").text, card.select("details")) == (True, [])
    approver.post(f"/approvals/{paused['waiting'][0]['wait_id']}/approve")
    assert operator.rested(paused)["output"]["n1"] == "sent"


def test_a_withheld_request_shows_neither_its_preview_nor_why_it_is_asked(operator, user):
    paused = keep_to(user, user.run(operator.save(line(node("Tool", tool="letter", arguments=LETTER)))))
    seen = operator.get(f"/approvals/{paused['waiting'][0]['wait_id']}")
    assert (seen["withheld"], seen["details"], seen["asked_because"]) == (True, {}, None)
