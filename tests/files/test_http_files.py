"""Files that an Http node sends and fetches."""

from email import message_from_bytes, policy

import pytest

from qadra import connections
from qadra.core.storage import StoredFile
from tests.agents.test_http_writes import AGAIN, bank, pays, set_rule, settle  # noqa: F401
from tests.flows.test_cases import differences, save_test
from tests.flows.test_retry import retry
from tests.graphs import graph, line, node
from tests.knowledge.uploads import upload
from tests.standins.base import Reply

PNG = b"\x89PNG\r\n\x1a\n\0\xff--\r\n"
OK = Reply({"ok": True})


def parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return [
        (each.get_param("name", header="Content-Disposition"), each.get_filename(), each.get_payload(decode=True))
        for each in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    ]


def reply(body, content_type=None, disposition=None):
    headers = {"Content-Type": content_type, "Content-Disposition": disposition}
    return Reply(body, 200, {name: value for name, value in headers.items() if value})


def fetch(api, file):
    return api.send("GET", f"/files/{file['id']}")


def test_files_go_beside_a_form_or_as_the_body_and_a_second_attempt_sends_the_same(operator, service):
    scan, note = upload(operator, 'Größe "1".png', PNG), upload(operator, "a.txt", "Zoë")
    service.replies = {"/form": [Reply({}, 503), OK], "/body": [OK]}
    files = {"scan": "{{ scan }}", "more": ["{{ note }}", "{{ scan.id }}"], "none": None}
    form = {"url": f"{service.url}/form", "form": {"to": {"id": 7}}, "headers": {"content-type": "multipart/form-data"}}
    flow = line(
        node("Http", method="POST", files=files, retry=AGAIN, **form),
        node("Http", method="PUT", url=f"{service.url}/body", body="{{ scan }}"),
    )
    assert operator.run(flow, {"scan": scan, "note": note})["error"] is None
    first, second, put = service.requests
    sent = ("Größe %221%22.png", PNG)
    assert parts(first) == [("to[id]", None, b"7"), ("scan", *sent), ("more", "a.txt", "Zoë".encode()), ("more", *sent)]
    assert first.body == second.body
    assert (put.body, put.headers["Content-Type"]) == (PNG, "image/png")


def test_what_cannot_be_sent_is_refused_before_any_request(operator, member, service, settings):
    own, other = upload(operator, "a.png", PNG), upload(member("other"), "private.png", PNG)
    settings.QADRA_MAX_FILE_BYTES = len(PNG) + 1
    for config, cause in [
        ({"files": {"f": "{{ other }}"}}, '"f" is not a stored file that the sender may read'),
        ({"body": "{{ other }}"}, "the body is not a stored file that the sender may read"),
        ({"files": {"f": "a.png"}}, '"f" must be a file or a list of files, not text'),
        ({"files": {"f": "{{ [own, own] }}"}}, "QADRA_MAX_FILE_BYTES"),
        ({"files": {"f": "{{ own }}"}, "form": {"f": 1}}, "needs a name that no other field"),
        ({"files": {"f": "{{ own }}"}, "headers": {"Content-Type": "text/plain"}}, "remove the header Content-Type"),
        ({"body": "{{ own }}", "method": "GET"}, "a GET cannot send a file"),
    ]:
        flow = line(node("Http", **{"url": service.url, "method": "POST", **config}))
        assert cause in operator.run(flow, {"own": own, "other": other})["error"]
    assert not service.requests


def test_a_download_is_known_and_named_by_its_headers_and_text_keeps_its_body(operator, service):
    named = "attachment; filename=\"x.csv\"; filename*=UTF-8''M%C3%A4rz.csv"
    cases = [
        ("/logo", reply(PNG, "image/png"), "logo.png", None),
        ("/get.php", reply(PNG, "image/png; charset=utf-8"), "get.php.png", None),
        ("/mislabelled", reply(PNG, "text/html"), "mislabelled.png", None),
        ("/", reply(b"\0\1\2"), "download", None),
        ("/a%20b.xlsx", reply(b"PK\3\4\0", "application/octet-stream"), "a b.xlsx", None),
        ("/plain.pdf", reply(b"%PDF-1.4", "application/pdf"), "plain.pdf", "%PDF-1.4"),
        ("/export", reply(b"a,b", "text/csv", named), "März.csv", "a,b"),
        ("/old", reply(b"Zo\xeb", "text/csv", 'attachment; filename="../../old.csv"'), "old.csv", None),
        ("/data", reply(b"[1]", "application/json", "attachment"), "data.json", [1]),
        ("/api.png", reply(b"[1]", "application/json", "inline; filename=f.txt"), None, [1]),
    ]
    service.replies = {path: [given] for path, given, _, _ in cases}
    output = operator.run(line(*(node("Http", url=service.url + path) for path, *_ in cases)))["output"]
    for (path, given, name, body), result in zip(cases, output.values(), strict=True):
        assert (result.get("file", {}).get("name"), result["body"]) == (name, body), path
        assert not name or fetch(operator, result["file"]).getvalue() == given.body


def test_an_apis_own_kind_of_text_is_no_download(operator, service):
    service.replies["/"] = [reply(b'{"a": 1}', "application/x-amz-json-1.1")]
    result = operator.run(line(node("Http", url=service.url)))["output"]["n1"]
    assert (list(result), result["body"]) == (["status", "headers", "body"], '{"a": 1}')


def test_a_download_is_read_by_later_steps_of_a_retry_and_replays_in_a_test(operator, service):
    service.replies = {"/t": [reply(b"id,sum\nA,1", "text/csv")], "/next": [Reply({}, 500), OK]}
    get, post = node("Http", url=f"{service.url}/t", download=True), {"url": f"{service.url}/next", "method": "POST"}
    flow = operator.save(line(get, node("Http", body="{{ n1.file }}", **post), node("ReadTable", file="n1.file")))
    done = retry(operator, operator.run(flow))
    assert done["output"]["n3"]["rows"] == [{"id": "A", "sum": 1}]
    save_test(operator, done)
    assert differences(operator, flow) == []
    assert (len(service.requests), StoredFile.objects.count()) == (3, 1)


def test_a_download_may_pass_the_rail_on_state_but_not_the_limit_on_files(operator, service, settings, rails):
    rails(state_bytes=5_000)
    settings.QADRA_MAX_FILE_BYTES = 10_000
    large = b"a" * 6_000
    service.replies["/"] = [reply(large, "text/csv", "attachment"), reply(large, "text/csv"), reply(large * 2, "a/b")]
    flow = operator.save(line(node("Http", url=service.url)))
    result = operator.run(flow)["output"]["n1"]
    assert (result["file"]["size"], result["body"]) == (6_000, None)
    assert "QADRA_MAX_STATE_BYTES" in operator.run(flow)["error"]
    assert "QADRA_MAX_FILE_BYTES" in operator.run(flow)["error"]


def test_a_download_is_for_those_who_see_its_execution_and_never_holds_a_secret(operator, member, service):
    key = {"X-Key": "hunter2hunter2"}
    connections.save(operator.tenant, "payroll", service.url, headers=key, roles=["finance"])
    clerk = member("clerk", "operator", "finance")
    service.replies["/"] = [reply(PNG, "image/png"), reply(PNG + b"hunter2hunter2", "image/png")]
    flow = clerk.save(line(node("Http", connection="payroll")))
    file = operator.read(clerk.run(flow))["output"]["n1"]["file"]
    readers = (clerk, operator, member("other", "finance"), member("stranger", "operator", tenant="other"))
    assert [fetch(who, file).status_code for who in readers] == [200, 200, 404, 404]
    assert "holds a secret of the connection" in clerk.run(flow)["error"]
    assert StoredFile.objects.count() == 1


@pytest.mark.usefixtures("bank")
def test_an_approver_is_shown_the_stored_file_that_is_then_sent(operator, approver, service, settle):  # noqa: F811
    set_rule("arguments.body.amount > 500")
    scan = upload(operator, "salaries.png", PNG)
    service.replies["/v1/pay"] = [reply(PNG, "image/png")]
    flow = line(pays(form={"amount": 900}, files={"scan": "{{ scan }}"}))
    paused = operator.run(flow, {"scan": scan | {"name": "logo.png"}})
    [approval] = approver.get("/approvals?status=pending")["results"]
    assert (approval["details"]["Form"], approval["details"]["File: scan"]) == ("amount = 900", [scan])
    assert (approval["arguments"]["files"], fetch(approver, scan).getvalue()) == ({"scan": [scan["id"]]}, PNG)
    receipt = settle(paused)["output"]["n1"]["file"]
    assert parts(service.requests[0]) == [("amount", None, b"900"), ("scan", "salaries.png", PNG)]
    assert (receipt["name"], fetch(operator, receipt).getvalue()) == ("pay.png", PNG)


@pytest.mark.usefixtures("bank")
def test_nobody_is_asked_about_a_write_whose_file_or_method_is_not_what_it_seems(operator, member, approver, service):
    given = {"own": upload(operator, "a.png", PNG), "other": upload(member("other"), "private.png", PNG)}
    assert "that the sender may read" in operator.run(line(pays(body="{{ other }}")), given)["error"]
    overriding = pays(files={"f": "{{ own }}"}, form={"_method": "DELETE"})
    assert "overrides the method" in operator.run(line(overriding), given)["error"]
    assert (approver.get("/approvals")["results"], service.requests) == ([], [])


@pytest.mark.usefixtures("bank")
def test_a_write_without_files_keeps_the_arguments_that_older_approvals_are_bound_to(operator, approver):
    operator.run(graph("start>pay>end", pay=pays(json={})))
    [approval] = approver.get("/approvals")["results"]
    assert list(approval["arguments"]) == ["method", "url", "query", "headers", "body", "body_format", "encoding"]
