"""A flow's draft: saving it, running it, publishing it and rolling back."""

import json
from io import StringIO

import pytest
from django.core.management import call_command

from flows.notices.models import Notice
from qadra.core.models import AuditEntry
from tests.api import at_once
from tests.graphs import asks, line, node, sets

BROKEN = line(node("Http"))


def says(word):
    return line(output={"said": word})


def path(flow, rest=""):
    return f"/flows/{flow['id']}{rest}"


def draft(member, flow, flow_data, *, expect=None, **fields):
    return member.call("PUT", path(flow, "/draft"), {"flow_data": flow_data, **fields}, expect=expect)


def publish(member, flow, *, expect=None, **options):
    return member.post(path(flow, "/publish"), options, expect=expect)


def run_draft(member, flow, **options):
    return member.post(path(flow, "/execute?wait=60"), {"draft": True}, **options)


def said(member, flow):
    return member.run(flow)["output"]["said"]


def command(*arguments):
    call_command("flow", *map(str, arguments), stdout=(printed := StringIO()))
    return printed.getvalue()


def test_everyone_runs_the_published_version_until_the_draft_is_published(operator, user):
    flow = operator.save(says("old"))
    caller = operator.save(line(node("SubFlow", flow=flow["name"]), output={"said": "{{ n1.said }}"}))
    saved = draft(operator, flow, says("new"))
    assert (saved["has_changes"], saved["authors"]) == (True, ["olive"])
    assert (said(user, flow), said(operator, flow), said(user, caller)) == ("old", "old", "old")
    tried = run_draft(operator, flow)
    assert (tried["output"], tried["is_draft"], tried["flow_version"]) == ({"said": "new"}, True, None)
    assert run_draft(user, flow, expect=403)["message"] == "you need the role operator to run a draft"
    assert [row["has_draft"] for each in (operator, user) for row in each.get("/flows")["results"]].count(True) == 1
    assert '"new"' not in json.dumps([user.get(path(flow, rest)) for rest in ("", "/versions", "/export")])

    preview = operator.post(path(flow, "/publish/preview"))
    option = {"name": "output", "before": {"said": "old"}, "after": {"said": "new"}}
    assert preview["difference"]["nodes"] == [{"id": "end", "type": "End", "change": "changed", "options": [option]}]
    replies = at_once(*[lambda: publish(operator, flow, revision=preview["revision"], note="Newer")] * 2)
    assert sorted((each["outcome"], each["version"]) for each in replies) == [("published", 2), ("unchanged", 2)]
    assert (said(user, flow), said(user, caller)) == ("new", "new")
    assert user.get(path(flow, "/versions"))["results"][0]["note"] == "Newer"
    assert draft(operator, flow, says("newer"), revision=saved["revision"])["base_version"] == 2


def test_a_stale_save_or_publish_is_a_conflict_and_an_overwritten_draft_is_kept(operator, admin):
    flow = operator.save(says("old"))
    opened = operator.get(path(flow, "/draft"))["revision"]
    first = draft(operator, flow, says("mine"), revision=opened)["revision"]
    assert draft(admin, flow, says("mine"), revision=first)["authors"] == ["olive"]
    assert draft(admin, flow, says("theirs"), revision=opened, expect=409)["details"] == {"revision": first}
    draft(admin, flow, says("theirs"))
    assert publish(operator, flow, revision=first, expect=409)["code"] == "draft_conflict"
    assert operator.call("DELETE", path(flow, f"/draft?revision={first}"), expect=409)["code"] == "draft_conflict"
    assert operator.call("DELETE", path(flow, "/draft"))["flow_data"] == says("old")
    kept = operator.get(path(flow, "/draft/replaced"))["results"]
    assert [(row["flow_data"], row["replaced_by"]) for row in kept] == [
        (says("theirs"), "olive"),
        (says("mine"), "ada"),
    ]
    assert draft(operator, flow, says("mine"), revision=opened, expect=409)["code"] == "draft_conflict"


def test_a_draft_does_not_silently_undo_what_was_published_under_it(operator, admin):
    flow = operator.save(says("old"))
    opened = operator.get(path(flow, "/draft"))["revision"]
    admin.call("PUT", path(flow), {"flow_data": says("base")})
    assert draft(operator, flow, says("mine"), revision=opened, expect=409)["code"] == "draft_conflict"
    revision = draft(operator, flow, says("mine"), revision=opened + 1)["revision"]
    admin.call("PATCH", path(flow), {"description": "It speaks."})
    assert not operator.get(path(flow, "/draft"))["is_behind"]
    admin.call("PUT", path(flow), {"flow_data": says("fix")})
    behind = draft(operator, flow, says("more"), revision=revision)
    assert (behind["is_behind"], behind["base_flow_data"], said(admin, flow)) == (True, says("base"), "fix")
    assert publish(operator, flow, expect=409)["code"] == "draft_behind"
    draft(operator, flow, says("both"), revision=behind["revision"], base_version=behind["version"])
    assert publish(operator, flow)["flow_data"] == says("both")


def test_publishing_refuses_errors_and_failing_tests_and_records_an_override(operator):
    flow = operator.save(says("old"))
    operator.post(f"/flows/executions/{operator.run(flow)['id']}/save-test", {"name": "Says old"})
    draft(operator, flow, BROKEN)
    assert publish(operator, flow, ignore_tests=True, expect=400)["details"][0]["node_id"] == "n1"
    draft(operator, flow, says("new"))
    preview = operator.post(path(flow, "/publish/preview"))
    assert (preview["can_publish"], preview["tests"]["passed"]) == (False, False)
    assert publish(operator, flow, expect=409)["code"] == "tests_failed"
    assert said(operator, flow) == "old"
    publish(operator, flow, ignore_tests=True)
    assert operator.get(path(flow, "/versions"))["results"][0]["failed_tests"] == ["Says old"]
    entry = AuditEntry.objects.latest("created_at")
    assert (entry.who, entry.changes["failed_tests"]) == ("olive", [None, "Says old"])


def test_each_rollback_goes_further_back_and_passes_over_versions_that_cannot_run(operator):
    flow = operator.save(says("a"))
    for change in ({"flow_data": says("b")}, {"flow_data": BROKEN}, {"flow_data": says("c")}, {"description": "New"}):
        operator.call("PATCH", path(flow), change)
    draft(operator, flow, says("d"))
    rollback = path(flow, "/rollback")
    assert operator.post(rollback, {"version": 5})["flow_data"] == says("b")
    assert operator.post(rollback, {"version": 5}, expect=409)["code"] == "version_conflict"
    assert operator.post(rollback)["flow_data"] == says("a")
    assert operator.post(rollback, expect=409)["code"] == "no_earlier_version"
    assert operator.post(rollback, {"to": 3}, expect=400)["code"] == "invalid_flow"
    assert operator.post(rollback, {"to": 4})["description"] == "New"
    now = operator.get(path(flow, "/draft"))
    assert (now["flow_data"], now["is_behind"], said(operator, flow)) == (says("d"), False, "c")


def test_an_unchanged_save_makes_no_version_and_a_patch_changes_only_what_it_gives(operator):
    flow = operator.save(says(1), run_roles=["operator"], description="One")
    assert operator.call("PUT", path(flow), flow) == flow
    changed = operator.call("PATCH", path(flow), {"flow_data": says(True)})
    assert (changed["version"], changed["run_roles"], changed["description"]) == (2, ["operator"], "One")


def test_a_drafts_executions_stay_drafts_and_are_neither_counted_nor_reported(operator, settings):
    settings.EMAIL_HOST = "127.0.0.1"  # nobody has an address, so nothing is sent
    flow, child = operator.save(says("old")), operator.save(says("child"))
    mapped = node("Map", items="[1]", flow=child["name"])
    draft(operator, flow, line(mapped, sets(a="{{ unset }}")))
    failed = run_draft(operator, flow)
    [item] = operator.get(f"/flows/executions?parent={failed['id']}")["results"]
    assert (failed["status"], item["is_draft"], item["flow_version"]) == ("failed", True, 1)
    draft(operator, flow, line(mapped, sets(a=1), output={"said": "mended"}))
    [retried] = operator.post("/flows/executions/retry", {"ids": [failed["id"]], "latest": True})["results"]
    retry = operator.rested({"id": retried["retry_id"]})
    assert (retry["output"], retry["is_draft"]) == ({"said": "mended"}, True)
    assert operator.get("/flows/executions?is_draft=false")["results"] == []
    assert [operator.get(path(each, "/statistics"))["total"]["executions"] for each in (flow, child)] == [0, 0]
    assert not Notice.objects.exists()


def test_an_idempotency_key_does_not_mix_up_a_draft_and_the_published_version(operator):
    flow, key = operator.save(says("old")), {"headers": {"Idempotency-Key": "k"}}
    draft(operator, flow, says("new"))
    assert run_draft(operator, flow, **key)["id"] == run_draft(operator, flow, **key)["id"]
    assert operator.run(flow, **key)["output"] == {"said": "old"}


def test_someone_whom_a_draft_asks_sees_the_question_and_not_the_graph(operator, approver):
    draft(operator, flow := operator.save(says("old")), line(asks(role="approver")))
    seen = approver.read(run_draft(operator, flow))
    assert (seen["flow_snapshot"]["nodes"], seen["waiting"][0]["is_draft"]) == ([], True)


def test_a_rename_affects_callers_and_a_deletion_affects_triggers_too(operator):
    flow, empty = operator.save(says("old")), operator.save(line(), name="Soon")
    operator.save(calls := line(node("SubFlow", flow=flow["name"])), name="Caller")
    draft(operator, empty, calls)
    operator.post(path(flow, "/triggers"), {"name": "hook", "kind": "webhook"})

    def names(action):
        return [row["names"] for row in operator.get(path(flow, f"/dependents?action={action}"))["results"]]

    assert names("rename") == [["Caller"], ["Soon"]]
    assert names("delete") == [["Caller"], ["Soon"], ["hook (webhook)"]]


def test_the_command_drafts_publishes_and_rolls_back(operator, tmp_path):
    operator.save(says("old"), name="talk")
    (file := tmp_path / "talk.json").write_text(json.dumps(says("new")))
    assert "draft revision 1: changed node end" in command("draft", "talk", "--file", file)
    assert '"said": "new"' in command("run", "talk", "--draft")
    with pytest.raises(SystemExit, match="1"):
        command("publish", "talk", "--revision", 0)
    assert command("publish", "talk", "--revision", 1) == "talk: published as version 2\n"
    assert json.loads(command("rollback", "talk", "--json"))["flow_data"] == says("old")
