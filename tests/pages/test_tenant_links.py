"""A link opens in whichever of a member's tenants it belongs to."""

import pytest

from qadra.core import members
from tests.approvals.test_nodes import sign_off
from tests.graphs import asks, line
from tests.pages.conftest import visit


@pytest.fixture
def north(member, approver):
    """An operator of another tenant, in which `approver` is an approver too."""
    nora = member("nora", "operator", tenant="north")
    members.add(nora.tenant, approver.user.username, ["approver"])
    return nora


def tenant_of(browser):
    return browser.get("/api/me").json()["tenant"]


def test_a_link_moves_only_this_session_to_its_tenant_and_says_so(north, approver):
    flow = north.save(line(asks("note", prompt="Pay Acme?", role="approver")))
    execution = north.run(flow)
    question = f"/inbox/{execution['waiting'][0]['wait_id']}/"
    for path in (question, f"/executions/{execution['id']}/", f"/flows/{flow['id']}/"):
        browser = visit(approver)
        assert "You are now in north, where this belongs. You were in default." in browser.get(path).words
        assert (tenant_of(browser), tenant_of(visit(approver))) == ("north", "default")
    again = browser.get(question).words
    assert ("Pay Acme?" in again, "You are now in" in again) == (True, False)
    browser.post("/tenant/", {"tenant": "default"})
    assert tenant_of(browser) == "default"


def test_a_form_that_was_left_open_in_another_tenant_still_counts(north, approver):
    asked, signing = north.run(line(asks("note", role="approver"))), north.run(sign_off(), {"sum": 1})
    visit(approver).post(f"/inbox/{asked['waiting'][0]['wait_id']}/", {"answer-note": "fine"})
    visit(approver).post(f"/approvals/{signing['waiting'][0]['wait_id']}/decide/", {"decision": "approve"})
    assert [north.rested(each)["status"] for each in (asked, signing)] == ["completed", "completed"]


def test_a_link_moves_and_tells_nobody_who_may_not_see_its_record(north, approver, operator):
    def link(role):
        return f"/inbox/{north.run(line(asks(role=role)))['waiting'][0]['wait_id']}/"

    for who, path in ((operator, link("operator")), (approver, link("operator"))):
        browser = visit(who)
        refused = browser.get(path)
        assert (refused.status_code, "north" in refused.page.main.text, tenant_of(browser)) == (404, False, "default")

    browser, theirs = visit(approver), link("approver")
    assert browser.get(theirs, headers={"Sec-Fetch-Dest": "image"}).status_code == 200
    assert tenant_of(browser) == "default"

    browser.get(theirs)
    members.end(members.named(north.tenant, approver.user.username))
    members.add(north.tenant, approver.user.username, ["approver"])
    assert (browser.get(theirs).status_code, tenant_of(browser)) == (404, "default")
