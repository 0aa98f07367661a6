"""A real Gitea, used through the document that it serves."""

import base64
import io

import pytest
from django.core.management import call_command

from qadra.core import json_schema
from tests.graphs import line, node
from tests.openapi.gitea import USER, Gitea
from tests.tools.conftest import call

REPOSITORY = {"owner": USER, "repo": "desk"}


@pytest.fixture
def gitea():
    server = Gitea().start()
    server.api("POST", "/user/repos", json={"name": "desk"})
    yield server
    server.remove()


def test_an_issue_is_opened_through_giteas_own_document_after_approval(gitea, operator, approver):
    add = ["add", "git", f"{gitea.url}/api/v1", "--kind", "openapi", "--spec", f"{gitea.url}/swagger.v1.json"]
    call_command("connection", *add, "--header", f"Authorization: token {gitea.token}", stdout=io.StringIO())
    listed = {tool["name"]: tool for tool in operator.get("/tools")["results"]}
    assert len(listed) > 400
    assert (listed["git__issueCreateIssue"]["risky"], listed["git__issueListIssues"]["risky"]) == (True, False)
    assert json_schema.schema_error(listed["git__issueCreateIssue"]["arguments"]) is None

    arguments = REPOSITORY | {"body": {"title": "{{ title }}", "body": "It smokes.\nZoë saw it."}}
    flow = line(node("Tool", tool="git__issueCreateIssue", arguments=arguments))
    execution = operator.run(flow, {"title": "The printer & the fax"})
    [approval] = approver.get("/approvals")["results"]
    shown = approver.get(f"/approvals/{approval['id']}")["details"]
    assert shown.pop("Operation").startswith("Create an issue")
    assert shown == {
        "Request": f"POST {gitea.url}/api/v1/repos/gina/desk/issues",
        "Body: title": "The printer & the fax",
        "Body: body": "It smokes.\nZoë saw it.",
    }
    assert (execution["status"], gitea.api("GET", "/repos/gina/desk/issues")) == ("paused", [])

    approver.post(f"/approvals/{approval['id']}/approve")
    result = operator.until(execution, lambda now: now["status"] in ("completed", "failed"))["output"]["n1"]
    [issue] = gitea.api("GET", "/repos/gina/desk/issues")
    assert (result["status"], result["body"]["number"]) == (201, issue["number"])
    assert (issue["title"], issue["body"]) == ("The printer & the fax", "It smokes.\nZoë saw it.")

    def approved(tool, **arguments):
        asked = operator.post("/approvals", {"tool": tool, "arguments": arguments}, expect=201)
        approver.post(f"/approvals/{asked['id']}/approve")
        return call(operator, tool, approval_id=asked["id"], **arguments)

    attached = approved(
        "git__issueCreateIssueAttachment", **REPOSITORY, index=1, name="a.txt", body={"attachment": "é"}
    )
    assert (attached["body"]["name"], attached["body"]["size"]) == ("a.txt", 2)
    file = REPOSITORY | {"filepath": "notes/50% & more.txt"}
    approved("git__repoCreateFile", **file, body={"content": base64.b64encode(b"Noted").decode()})
    assert call(operator, "git__repoGetRawFile", **file) == {"status": 200, "body": "Noted"}
    assert call(operator, "git__issueListIssues", **REPOSITORY, state="closed")["body"] == []
    assert call(operator, "git__issueGetIssue", **REPOSITORY, index=9, expect=502)["details"]["status"] == 404
