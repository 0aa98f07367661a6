from django.test import Client

from flows.triggers.models import Trigger
from flows.triggers.webhooks import MAX_BYTES
from tests.api import at_once
from tests.graphs import asks, graph, line, node
from tests.triggers.conftest import add, call, change, execution_of, firings, started, untrusted

NEEDS_TITLE = graph("start>end", start=node("Start", inputs=["title"]))


def test_the_body_is_the_input_as_far_as_the_flow_declares_it(operator):
    receipt = call(add(operator, NEEDS_TITLE), {"title": "{{ 7 * 7 }}", "noise": 1})
    execution = execution_of(operator, receipt)
    assert (execution["status"], execution["input"]) == ("completed", {"title": "{{ 7 * 7 }}"})


def test_templates_read_the_request_but_never_its_credentials(operator):
    given = {"n": "{{ body[0].n }}", "team": "{{ query.team }}", "headers": "{{ headers }}"}
    hook = add(operator, input=given, header="X-Gitlab-Token")
    headers = {"X-Gitlab-Token": hook["secret"], "X-Event": "push"}
    seen = execution_of(operator, call(hook | {"url": f"{hook['url']}/?team=a"}, [{"n": 2}], headers=headers))["input"]
    assert (seen["n"], seen["team"], seen["headers"]["x-event"]) == (2, "a", "push")
    assert hook["secret"] not in str(seen)


def test_a_repeated_query_parameter_gives_all_its_values(operator):
    hook = add(operator, input={"last": "{{ query.id }}", "all": "{{ query_all }}"})
    seen = execution_of(operator, call(hook | {"url": f"{hook['url']}?id=1&id=2&team="}))["input"]
    assert seen == {"last": "2", "all": {"id": ["1", "2"], "team": [""]}}


def test_a_call_is_untrusted_unless_an_admin_trusts_the_source_as_it_is(operator, admin):
    hook = add(operator, condition="true")
    assert untrusted(call(hook)) == ['the webhook "first"']
    add(operator, trusted_source=True, expect=403)
    change(operator, hook, trusted_source=True, expect=403)
    change(admin, hook, trusted_source=True)
    change(operator, hook, name="renamed", trusted_source=True)
    assert untrusted(call(hook)) == []
    change(operator, hook, condition="", trusted_source=True, expect=403)
    for edit in ({"condition": ""}, {"input": {}}, {"secret": "one-that-olive-hands-out"}, {"auth": "hmac"}):
        assert change(admin, hook, trusted_source=True)["trusted_source"]
        assert not change(operator, hook, **edit)["trusted_source"]
    change(admin, hook, trusted_source=True, auth="secret")
    assert untrusted(call(operator.post(f"/triggers/{hook['id']}/secret")))
    assert "is for a webhook or a mailbox" in add(admin, cron="@daily", trusted_source=True, expect=400)["message"]


def test_without_the_secret_nothing_starts_and_nothing_is_recorded(operator):
    hook = add(operator)
    for shown in ("", "Bearer ", "Bearer wrong", "Bearer é", f"Bearer {operator.token}"):
        assert call(hook, headers={"Authorization": shown}, expect=401)["code"] == "unauthenticated"
    assert not firings(operator, hook)


def test_the_secret_is_shown_once_stored_encrypted_and_can_be_replaced(operator):
    hook = add(operator)
    assert operator.get(f"/triggers/{hook['id']}")["secret"] is None
    assert hook["secret"] not in str(Trigger.objects.values().get())
    renewed = operator.post(f"/triggers/{hook['id']}/secret")
    call(hook, expect=401)
    change(operator, hook, name="other")
    call(renewed)


def test_a_signature_covers_the_exact_body(operator):
    hook = add(operator, auth="hmac", secret="what-the-sender-issued")
    signed = {"X-Hub-Signature-256": "sha256=4bfb368859cbe14c657b7cd5fa038007aeef1e22b51a226f1e07186fb7ca5c93"}
    call(hook, b'{"n": 1}', headers=signed)
    call(hook, b'{"n": 2}', headers=signed, expect=401)
    call(hook, b'{"n": 1}', expect=401)


def test_redeliveries_start_nothing_even_at_the_same_moment(operator):
    hook = add(operator)
    receipts = at_once(*[lambda: call(hook, headers={"X-GitHub-Delivery": "d1"}, expect=None)] * 6)
    assert sorted(receipt["is_redelivery"] for receipt in receipts) == [False] + [True] * 5
    assert {receipt["execution_id"] for receipt in receipts} == {each["id"] for each in started(operator, hook)}
    call(hook, headers={"X-GitHub-Delivery": "d2"})
    call(hook)
    call(hook)
    assert len(started(operator, hook)) == 4


def test_a_delivery_that_failed_can_come_again_once_the_trigger_is_mended(operator):
    hook = add(operator, NEEDS_TITLE, input={"title": "{{ body.titel }}"}, delivery_id="{{ body.id }}")
    event = {"id": 7, "title": "Disk full"}
    assert 'did you mean "title"' in call(hook, event, expect=400)["message"]
    change(operator, hook, input={"title": "{{ body.title }}"})
    call(hook, event)
    assert call(hook, event, expect=200)["is_redelivery"]
    assert [each["outcome"] for each in firings(operator, hook)] == ["failed", "started"]


def test_one_execution_with_a_key_is_unfinished_across_a_flows_triggers(operator):
    flow = operator.save(line(asks()))
    hooks = [add(operator, flow, name=name, key="{{ body.host }}") for name in "ab"]
    receipts = at_once(*[lambda hook=hook: call(hook, {"host": "db1"}, expect=None) for hook in hooks * 3])
    assert sorted(receipt["outcome"] for receipt in receipts) == ["skipped"] * 5 + ["started"]
    call(hooks[0], {"host": "db2"})
    operator.cancel(execution_of(operator, receipts[0]))
    call(hooks[1], {"host": "db1"})


def test_a_call_that_the_condition_turns_away_need_not_fit_the_other_templates(operator):
    hook = add(operator, condition="body.action == 'opened'", delivery_id="{{ body.id }}")
    assert call(hook, {"action": "ping"}, expect=200)["outcome"] == "ignored"
    call(hook, {"action": "opened", "id": 1})


def test_a_call_that_cannot_be_taken_is_told_why(operator):
    hook, schedule = add(operator), add(operator, cron="0 0 1 1 *")
    assert "not valid JSON" in call(hook, b"a=1", expect=400)["message"]
    assert "must be an object" in call(hook, [1], expect=400)["message"]
    assert call(hook, b"[" * 5000, expect=400)["code"] == "too_deep"
    call(hook, b" " * (MAX_BYTES + 1), expect=413)
    call(hook | {"url": f"/hooks/{schedule['id']}"}, expect=404)
    assert Client().get(hook["url"]).status_code == 405
    change(operator, hook, is_active=False)
    assert call(hook, expect=409)["code"] == "paused"
    assert not started(operator, hook)


def test_deleting_a_trigger_keeps_its_executions_and_deleting_its_flow_does_not(operator):
    first = add(operator)
    second = add(operator, {"id": first["flow_id"]}, name="second")
    execution = execution_of(operator, call(first))
    operator.call("DELETE", f"/triggers/{first['id']}")
    call(first, expect=404)
    assert operator.read(execution)["status"] == "completed"
    operator.call("DELETE", f"/flows/{first['flow_id']}")
    call(second, expect=404)
