from approvals.models import Approval
from tests.approvals.test_nodes import sign_off
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.tools.conftest import RESTART, approved

QUEUE = "/admin/approvals/approval/"


def rows(who, query=""):
    return [row.get_text(" ") for row in visit(who).get(QUEUE + query).page.select("#result_list tbody tr")]


def test_the_queue_holds_the_tenants_pending_requests(operator, approver, outsider, docker):
    approved(operator, approver)
    asked = operator.post("/approvals", RESTART | {"target": "console"})
    [row] = rows(approver)
    assert "restart_container on console" in row
    assert (len(rows(approver, "?status=all")), rows(outsider, "?status=all")) == (2, [])
    assert visit(outsider).get(f"{QUEUE}{asked['id']}/change/").status_code == 404


def test_the_page_says_what_would_happen_and_offers_its_requester_no_button(admin, approver, docker):
    asked = admin.post("/approvals", RESTART | {"reason": "<b>now</b>"})
    theirs, own = (visit(who).get(f"{QUEUE}{asked['id']}/change/") for who in (approver, admin))
    assert (asked["effect"] in theirs.words, "<b>now</b>" in theirs.words) == (True, True)
    assert [len(each.page.select("[name=decision]")) for each in (theirs, own)] == [2, 0]
    assert visit(admin).post(f"/approvals/{asked['id']}/decide/", {"decision": "approve"}).status_code == 403
    for forged in (f"{QUEUE}{asked['id']}/change/", f"{QUEUE}{asked['id']}/delete/", f"{QUEUE}add/"):
        visit(admin).post(forged, {"recorded_status": "approved", "post": "yes"})
    assert Approval.objects.get().status == "pending"


def test_a_sign_off_is_decided_in_the_inbox_of_its_role(operator, approver, member):
    execution, fay = operator.run(sign_off(role="finance"), {"sum": "1\u202e00"}), visit(member("fay", "finance"))
    assert "Nothing waits for you" in visit(approver).get("/inbox/").words
    assert not visit(approver).get("/inbox/").page.select("article")
    [card] = fay.get("/inbox/").page.select("article")
    assert card.select_one("dd").text == "1\\u202e00"
    action = card.select_one("form")["action"]
    assert "You rejected" in fay.submit(action, {"decision": "reject", "comment": "No", "next": "//elsewhere"}).words
    assert "rejected by fay already" in fay.submit(action, {"decision": "approve"}).words
    assert operator.rested(execution)["output"]["sign"]["comment"] == "No"


def test_an_unknown_outcome_stands_out(operator, approver, docker):
    approval_id = approved(operator, approver)
    Approval.objects.update(recorded_status="consumed", recorded_outcome="unknown")
    assert "Outcome unknown" in rows(approver, "?status=unknown")[0]
    assert "Check the target yourself" in visit(approver).get(f"{QUEUE}{approval_id}/change/").words


def test_the_admin_keeps_a_private_executions_words_from_operators(operator, user):
    wait_id = keep_to(user, user.run(operator.save(sign_off()), {"sum": "a private sum"}))["waiting"][0]["wait_id"]
    for path in ("", f"{wait_id}/change/", f"{wait_id}/history/"):
        page = visit(operator).get(QUEUE + path)
        assert (page.status_code, b"private sum" in page.content) == (200, False)
