"""A flow that requires approval to publish: every way to change what it runs, or to write with an unpublished graph."""

import json

import pytest

from flows.notices.models import Notice
from qadra.core.models import AuditEntry
from tests.api import at_once
from tests.flows.test_drafts import command, draft, path, publish, run_draft, said, says
from tests.graphs import asks, graph, line, node, sets
from tests.pages.conftest import visit
from tests.tools.conftest import docker  # noqa: F401


@pytest.fixture
def flow(operator, admin):
    saved = operator.save(says("first"), name="pay")
    operator.call("PUT", path(saved), {"flow_data": says("old")})
    return admin.call("PATCH", path(saved), {"requires_approval": True})


def decide(member, request, verb="approve", *, expect=None, **body):
    return member.post(f"/flows/publish-requests/{request['id']}/{verb}", body, expect=expect)


def test_every_other_route_writes_the_draft_and_keeps_the_one_it_replaces(flow, operator, admin, tmp_path):
    draft(operator, flow, says("canvas"))
    operator.call("PUT", path(flow), flow | {"description": "Pays."} | {"version": None})
    assert operator.get(path(flow, "/draft"))["flow_data"] == says("canvas")
    for method, member in (("PUT", operator), ("PATCH", admin)):
        reply = member.call(method, path(flow), {"flow_data": says(method)})
        assert (reply["wrote_draft"], reply["flow_data"]) == (True, says("old"))
    (file := tmp_path / "pay.json").write_text(json.dumps(says("file")))
    assert "pay: saved as its draft" in command("import", file)
    assert "waits for an approver" in command("publish", "pay")
    assert operator.post(path(flow, "/rollback"), expect=202)["request"]["restores"] == 1
    kept = [row["flow_data"] for row in operator.get(path(flow, "/draft/replaced"))["results"]]
    assert kept == [says(word) for word in ("file", "PATCH", "PUT", "canvas")]
    assert (said(operator, flow), operator.get(path(flow, "/draft"))["flow_data"]) == ("old", says("first"))


def test_only_an_admin_lifts_it_or_frees_the_flows_name(flow, operator, admin):
    for body in ({"requires_approval": False}, {"name": "other"}):
        operator.call("PATCH", path(flow), body | {"flow_data": says("new")}, expect=403)
    operator.call("DELETE", path(flow), expect=403)
    operator.post("/flows", {"name": "new", "requires_approval": True}, expect=403)
    page, browser = f"/admin/flows/flow/{flow['id']}/change/", visit(operator)
    assert "was changed" in browser.submit(page, browser.fill(page, title="Paid")).words
    assert operator.get(path(flow))["requires_approval"]
    draft(operator, flow, says("new"))
    request = publish(operator, flow)["request"]
    browser = visit(admin)
    browser.submit(page, browser.fill(page, requires_approval=[]))
    assert decide(admin, request, expect=409)["message"].endswith("approval is no longer required")
    assert "withdrawn" in browser.get(page.replace("change", "history")).words
    assert publish(operator, flow)["outcome"] == "published"


def test_an_approval_is_of_one_exact_draft_by_someone_who_had_no_part_in_it(flow, member, operator, admin):
    asker, approver = member("sam", "admin"), member("april", "approver")
    draft(admin, flow, says("by ada"))
    draft(operator, flow, says("new"))
    request = publish(asker, flow, expect=202)["request"]
    assert publish(operator, flow)["request"]["id"] == request["id"]
    assert [decide(each, request, expect=403)["code"] for each in (admin, asker, operator)] == [
        "own_request",
        "own_request",
        "forbidden",
    ]
    draft(operator, flow, says("swapped"))
    draft(operator, flow, says("new"))
    assert decide(approver, request, expect=409)["message"] == "this request was withdrawn, as the draft was changed"
    decide(approver, publish(asker, flow)["request"], "reject", comment="Not yet")
    assert (operator.get(path(flow, "/draft"))["request"]["comment"], said(operator, flow)) == ("Not yet", "old")
    request = publish(operator, flow)["request"]
    decide(asker, request, expect=403)
    assert [each["version"] for each in at_once(*[lambda: decide(approver, request)] * 2)] == [3, 3]
    version = operator.get(path(flow, "/versions"))["results"][0]
    assert (version["authors"], version["approved_by"], said(operator, flow)) == (["ada", "olive"], "april", "new")
    assert AuditEntry.objects.get(action="approved").changes["request_to_publish"][1] == request["digest"]


def test_an_approver_finds_the_difference_in_the_inbox_and_publishes_there(flow, admin, member, settings):
    settings.EMAIL_HOST = "127.0.0.1"  # nobody has an address, so nothing is sent
    draft(admin, flow, line(sets(a="<b>"), output={"said": "new"}))
    request = publish(admin, flow, note="Says more")["request"]
    assert request["problem"].startswith("Nobody can")
    assert Notice.objects.get().pk.hex == request["id"].replace("-", "")
    assert visit(admin).get("/inbox/count/").json() == {"count": 0}
    browser = visit(member("april", "approver"))
    inbox = browser.get("/inbox/")
    marked = [each.text.split()[-1] for each in inbox.page.select("del, ins") if '"' in each.text]
    assert marked == ['"old"', '"new"', '"<b>"']
    assert "Added edge start to n1" in inbox.words
    assert "Publish “pay”" in browser.get("/inbox/?kind=publish&role=approver&flow=pay&search=more").words
    assert "Nothing matches" in browser.get("/inbox/?expiring=1&assigned=1").words
    form = inbox.page.select_one("[data-card] form")["action"]
    assert "published as version 3" in browser.submit(form, {"decision": "approve"}).words
    assert "Nothing was changed" in browser.submit(form, {"decision": "reject"}).words
    assert "Version 3 You approved" in browser.get("/inbox/decided/").words


def test_an_unpublished_graph_reads_but_makes_no_write(flow, operator, service, docker):  # noqa: F811
    posts = node("Http", url=f"{service.url}/pay", method="POST")
    child = operator.save(line(posts))
    writers = {
        "a request": posts,
        "a page": node("Http", url=f"{service.url}/pay", method="POST", json={}, paginate={"items": "query"}),
        "a tool": node("Tool", tool="restart_container", target="checkout"),
        "a fact": node("SpoWrite", triples=[["a", "is", "b"]]),
        "a document": node("KnowledgeAdd", text="A is b."),
        "a published child": node("SubFlow", flow=child["name"]),
        "a graph in place": node("Map", items="[1]", flow=line(posts)),
    }
    for name, writer in writers.items():
        draft(operator, flow, line(node("Http", url=f"{service.url}/read"), writer))
        failed = run_draft(operator, flow)
        assert (name, failed["error_code"]) == (name, "unpublished_write"), failed["error"]
    for action, body in (("retry", {}), ("retry", {"latest": True}), ("fork", {"seq": 1})):
        again = operator.post(f"/flows/executions/{failed['id']}/{action}?wait=60", body)
        assert again["error_code"] == "unpublished_write"
    assert len(service.calls("/read")) > len(writers)
    assert service.calls("/pay") == []
    for stored in ("/approvals", "/knowledge/triples", "/knowledge/documents"):
        assert operator.get(stored)["results"] == []


def test_an_agent_in_a_draft_cannot_write_with_a_tool_or_through_a_flow(flow, operator, service, model, docker):  # noqa: F811
    operator.save(line(node("Http", url=f"{service.url}/pay", method="POST")), name="refund")
    model.replies[:] = [[("restart_container", {"target": "checkout"}), ("refund", {})], "Done."]
    draft(operator, flow, line(node("Agent", prompt="Go", tools=["restart_container", "refund"])))
    ended = run_draft(operator, flow)
    assert ended["status"] == "completed"
    assert 'of \\"restart_container\\" was not made' in json.dumps(operator.events(ended))
    [child] = operator.get(f"/flows/executions?parent={ended['id']}")["results"]
    assert child["error_code"] == "unpublished_write"
    warnings = [problem["message"] for problem in operator.post(path(flow, "/publish/preview"))["problems"]]
    assert 'it runs "refund", which can be published without approval' in warnings
    assert service.calls("/pay") == operator.get("/approvals")["results"] == []


def test_a_file_under_the_flows_name_makes_no_write(flow, operator, service, tmp_path):
    (file := tmp_path / "pay.json").write_text(json.dumps(line(node("Http", url=service.url, method="POST"))))
    forks = [("fork", operator.run(origin)["id"], "--seq", 1, "--file", file) for origin in (flow, line())]
    for arguments in (("run", file), *forks):
        with pytest.raises(SystemExit, match="1"):
            command(*arguments)
    assert [row["error_code"] for row in operator.get("/flows/executions?status=failed")["results"]] == [
        "unpublished_write"
    ] * 3


def test_a_draft_writes_until_an_admin_requires_approval_and_its_published_version_always(operator, admin, service):
    pays = line(asks(), node("Http", url=f"{service.url}/pay", method="POST"))
    flow = operator.save(pays)
    assert operator.answer(run_draft(operator, flow))["status"] == "completed"
    paused = run_draft(operator, flow)
    admin.call("PATCH", path(flow), {"requires_approval": True})
    assert operator.answer(paused)["error_code"] == "unpublished_write"
    assert operator.answer(operator.run(flow))["status"] == "completed"
    assert len(service.calls("/pay")) == 2


@pytest.mark.parametrize("is_published", [True, False])
def test_whoever_wrote_a_fix_in_the_draft_may_not_approve_what_its_retry_asks(operator, admin, approver, is_published):
    flow = operator.save(graph("start>sign>end", sign=sets(a="{{ unset }}")))
    failed = operator.run(flow) if is_published else run_draft(operator, flow)
    draft(admin, flow, graph("start>sign:approved>end", sign=node("Approval")))
    if is_published:
        publish(operator, flow)
    retry = operator.post(f"/flows/executions/{failed['id']}/retry?wait=60", {"latest": True})
    approve = f"/approvals/{retry['waiting'][0]['wait_id']}/approve"
    admin.post(approve, expect=403)
    assert approver.post(approve)["status"] in ("approved", "consumed")
