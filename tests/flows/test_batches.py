"""Maps of many items: places that paused children free, failed items, and running those again."""

import pytest
from django.apps import apps

from flows.engine import leases
from flows.engine.failed_items import count_stored
from flows.models import Execution, Head
from flows.services import requesters
from tests.api import at_once
from tests.crashes import lose_worker
from tests.flows.test_children import children
from tests.flows.test_retry import BROKEN, approve, fork, keys, paths, posts, redraw, retry, seq_of
from tests.graphs import asks, graph, line, node, sets, when
from tests.pages.conftest import values_of, visit
from tests.privacy import keep_to
from tests.services import eventually
from tests.spend.conftest import LLM, limit
from tests.standins.base import Reply

FAILS_ON_ODD = graph("start>odd:true>no odd:false>end", odd=when("item % 2 == 1"), no=node("Fail", message="odd"))


def batch(flow, items="items", **options):
    return node("Map", items=items, flow=flow, on_item_error="continue", **options)


def failed_items(api, execution, query=""):
    return api.get(f"/flows/executions/{execution['id']}/failed-items{query}")["results"]


def test_a_child_that_waits_for_a_person_frees_its_place_however_deep_it_asks(operator):
    inner = line(node("SubFlow", flow=line(asks())), output={"item": "{{ item }}"})
    now = operator.run(line(batch(inner, [0, 1, 2, 3, 4], concurrency=2, count_paused=False)))
    assert (now["status"], len(now["waiting"])) == ("paused", 5)
    for question in now["waiting"]:
        operator.answer(now, wait_id=question["wait_id"], wait=0)
    assert operator.until(now, lambda now: now["output"])["output"]["n1"] == [{"item": n} for n in range(5)]


def test_a_child_that_waits_for_a_timer_keeps_its_place(operator):
    inner = graph(
        "start>first:true>sleep>end first:false>ask>end",
        first=when("index"),
        ask=asks(),
        sleep=node("Wait", seconds=60),
    )
    started = operator.start(line(batch(inner, [0, 1, 2], concurrency=1, count_paused=False)))
    eventually(lambda: len(operator.events(started, "child_started")) == 2 and not leases.held())
    operator.answer(started, wait=0)
    eventually(lambda: operator.events(started, "child_finished") and not leases.held())
    assert len(operator.events(started, "child_started")) == 2


def test_the_errors_key_gets_each_failed_item_in_order(operator):
    slower_first = line(
        node("Wait", seconds="{{ (4 - index) * 0.03 }}"),
        node("SubFlow", flow=FAILS_ON_ODD, input={"item": "{{ item }}"}),
    )
    flow = operator.save(line(batch(slower_first, errors_key="failures")))
    done = operator.run(flow, {"items": [1, 2, 3]})
    error = 'node "n2": its child failed: node "no": odd'
    assert done["output"]["failures"] == [{"index": 0, "error": error}, {"index": 2, "error": error}]
    assert (done["status"], done["failed_items"]) == ("completed", 2)
    assert operator.run(flow, {"items": [2]})["output"]["failures"] == []
    operator.post(f"/flows/executions/{done['id']}/save-test")
    assert operator.post(f"/flows/{flow['id']}/test")["passed"]


def test_the_errors_key_is_checked_as_a_key_that_the_map_writes(operator):
    def problems(flow):
        return [problem["message"] for problem in operator.save(flow)["problems"]]

    assert "is where its outputs go" in problems(line(batch(FAILS_ON_ODD, errors_key="n1")))[0]
    both = graph("start>a>end start>b>end", a=batch(FAILS_ON_ODD, errors_key="bad"), b=sets(bad=1))
    assert 'both write "bad"' in problems(both)[0]


def pays(service, **data):
    return node("Http", url=service.url + "/pay-{{ item }}", method="POST", **data)


def rerun(api, execution, **options):
    return retry(api, execution, failed_items=True, **options)


def runs_again(api, execution):
    return api.get(f"/flows/executions/{execution['id']}/failed-items/retry-preview")["runs_again"]


def test_failures_below_are_counted_on_the_root_while_it_runs_and_listed_a_page_at_a_time(operator, user):
    lines = line(batch(FAILS_ON_ODD, "item"), asks())
    paused = user.run(operator.save(line(batch(lines))), {"items": [[1, 2, 3], [4], [5]]})
    assert (paused["status"], paused["failed_items"]) == ("paused", 3)
    listed = failed_items(user, paused)
    assert [(row["within"][0]["index"], row["index"], row["item"]) for row in listed] == [
        (0, 0, 1),
        (0, 2, 3),
        (2, 0, 5),
    ]
    assert user.read({"id": listed[0]["child_id"]})["error"] == listed[0]["error"] == 'node "no": odd'
    page = user.get(f"/flows/executions/{paused['id']}/failed-items?limit=1&cursor=1")
    assert (page["results"], "cursor=2" in page["next"]) == (listed[1:2], True)
    assert rerun(user, paused, expect=409)["code"] == "not_finished"

    user.cancel({"id": listed[0]["execution_id"]})  # it becomes one failed item, in place of its two
    assert user.rested(paused)["failed_items"] == 2
    assert [row["error"] for row in failed_items(user, paused)] == ["it was cancelled", 'node "no": odd']
    counts = dict(Execution.objects.values_list("pk", "failed_items"))
    Execution.objects.update(failed_items=0)
    count_stored(apps, None)
    assert dict(Execution.objects.values_list("pk", "failed_items")) == counts

    keep_to(user, paused)
    assert [(row["item"], row["error"]) for row in failed_items(operator, paused)] == [(None, None)] * 2
    assert [event["data"]["code"] for event in operator.events(paused, "child_finished")] == ["cancelled"]
    assert rerun(operator, paused, expect=403)


def test_the_items_of_an_attempt_that_failed_are_not_counted(operator):
    inner = graph(
        "start>odd:true>no odd:false>ask>end", odd=when("item == 1"), no=node("Fail", message="odd"), ask=asks()
    )
    flow = graph("start>each>end each:error>end", each=batch(inner, [1, 2], timeout_seconds=1))
    started = operator.start(flow)
    assert operator.until(started, lambda now: now["completed_at"])["failed_items"] == 0


def test_only_failed_items_and_what_follows_them_run_again_and_only_what_follows_has_new_keys(operator, service):
    service.replies["/pay-b"] = [BROKEN] * 2
    each = batch(
        line(posts(service, "check"), pays(service), output={"paid": "{{ item }}"}), list("abc"), errors_key="bad"
    )
    flow = graph(
        "start>each>report>end start>ask>beside>end",
        each=each,
        report=posts(service, "report"),
        ask=asks(),
        beside=posts(service, "beside"),
    )
    paused = operator.until(operator.start(flow), lambda now: now["status"] == "paused")
    done = operator.answer(paused)
    assert (done["failed_items"], runs_again(operator, done)) == (1, ["report", "end"])
    service.requests.clear()

    path = f"/flows/executions/{done['id']}/retry?wait=60"
    replies = at_once(*[lambda: operator.send("POST", path, {"failed_items": True})] * 3)
    assert sorted(reply.status_code for reply in replies) == [201, 409, 409]
    [again] = [reply.json() for reply in replies if reply.status_code == 201]
    assert (again["status"], again["failed_items"]) == ("completed", 1)
    last = rerun(operator, again)
    assert (last["failed_items"], last["output"]["bad"]) == (0, [])
    assert last["output"]["each"] == [{"paid": item} for item in "abc"]
    assert paths(service) == ["pay-b", "report"] * 2
    assert (len(keys(service, "/pay-b")), len(keys(service, "/report"))) == (1, 2)
    assert rerun(operator, last, expect=409)["code"] == "no_failed_items"


def test_a_nested_failure_runs_again_with_what_follows_it_at_each_level(operator, service):
    service.replies["/pay-b"] = [BROKEN]
    service.replies["/report"] = [Reply(), BROKEN]
    group = line(batch(line(pays(service)), "item"), node("Http", url=service.url + "/sum-{{ index }}", method="POST"))
    done = operator.run(line(batch(group, [["a", "b"], ["c"]]), posts(service, "report")))
    failed = rerun(operator, done)
    assert rerun(operator, done, expect=409)["details"] == {"execution_id": failed["id"]}  # which has paid b
    assert (failed["status"], failed["failed_items"], retry(operator, failed)["status"]) == ("failed", 0, "completed")
    counts = {path: (len(service.calls(f"/{path}")), len(keys(service, f"/{path}"))) for path in paths(service)}
    once = dict.fromkeys(["pay-a", "pay-c", "sum-1"], (1, 1))
    assert counts == {**once, "pay-b": (2, 1), "sum-0": (2, 2), "report": (3, 2)}


def test_sign_offs_of_items_stand_and_an_edit_that_would_repeat_finished_items_is_refused(
    operator, user, approver, service
):
    def draw(*more):
        inner = line(node("Approval", prompt="Pay?"), pays(service))
        inner["edges"][1]["sourceHandle"] = "approved"
        return line(batch(inner, list("abc"), concurrency=1), asks(role="approver"), *more)

    def signed(now):
        asked = []
        while now["waiting"]:
            asked.append(now["waiting"][0]["kind"])
            approve(approver, now) if asked[-1] == "approval" else approver.answer(now)
            now = user.rested(now)
        return now, asked

    service.replies["/pay-b"] = [BROKEN] * 2
    done, _ = signed(user.run(flow := operator.save(draw())))
    again = rerun(operator, done)
    assert (again["triggered_by"], requesters.of(again["id"]).latest) == (done["triggered_by"], "olive")
    again, asked = signed(again)
    assert (asked, paths(service)[3:]) == (["input"], ["pay-b"])
    redraw(operator, flow, draw(sets(edited=True)))
    assert 'the finished items of node "n1" would run again' in rerun(user, again, latest=True, expect=409)["message"]
    assert (signed(rerun(user, again))[0]["failed_items"], paths(service)[3:]) == (0, ["pay-b"] * 2)


def test_a_failed_item_is_signed_again_on_an_edited_flow(operator, service):
    def draw(path):
        inner = graph(
            "start>large:true>ask>pay>end large:false>end",
            large=when("item > 5"),
            ask=asks(role="operator"),
            pay=posts(service, path),
        )
        return line(batch(inner, [1, 9]))

    service.replies["/wrong"] = [BROKEN]
    done = operator.answer(operator.run(flow := operator.save(draw("wrong"))))
    redraw(operator, flow, draw("right"))
    again = rerun(operator, done, latest=True)
    assert (again["status"], paths(service)) == ("paused", ["wrong"])
    assert (operator.answer(again)["failed_items"], paths(service)) == (0, ["wrong", "right"])


def test_items_that_could_not_start_or_were_cancelled_run_again_too(operator):
    def draw(kind):
        start = node("Start", inputs=[{"name": "item", "type": kind}])
        return graph("start>one:true>ask>end one:false>end", start=start, one=when("item == 1"), ask=asks())

    inner = operator.save(draw("integer"), name="inner")
    paused = operator.run(line(batch("inner", [2.5, 2, 1])))
    operator.cancel({"id": paused["waiting"][0]["execution_id"]})
    done = operator.rested(paused)
    assert [(row["index"], bool(row["child_id"])) for row in failed_items(operator, done)] == [(0, False), (2, True)]
    again = operator.answer(rerun(operator, done))
    assert ([bool(each) for each in again["output"]["n1"]], again["failed_items"]) == ([False, True, True], 1)
    redraw(operator, inner, draw("number"))
    assert [each["item"] for each in rerun(operator, again, latest=True)["output"]["n1"]] == [2.5, 2, 1]


def test_failed_items_run_again_no_more_at_once_than_the_maps_concurrency_across_a_crash(operator, service):
    service.replies["/first"] = [BROKEN] * 4
    inner = line(posts(service, "first"), posts(service, "held"))
    done = operator.run(flow := operator.save(line(batch(inner, [0, 1, 2, 3], concurrency=4))))
    redraw(operator, flow, line(batch(inner, [0, 1, 2, 3], concurrency=2)))
    again = rerun(operator, done, wait=0, latest=True)
    service.wait_for("/held", 2)
    lose_worker()
    service.wait_for("/held", 4)
    assert len(service.calls("/first")) == 4 + 2
    assert sorted(child["status"] for child in children(operator, again)) == ["pending"] * 2 + ["running"] * 2
    service.gate.set()
    assert (operator.rested(again)["failed_items"], len(keys(service, "/first"))) == (0, 4)
    assert not Head.objects.exists()


def test_a_flow_that_failed_for_its_failed_items_is_retried_one_way_or_the_other(operator, service):
    service.replies |= {"/pay-b": [BROKEN], "/report": [BROKEN] * 2}
    failed = operator.run(line(batch(line(pays(service)), list("ab")), posts(service, "report")))
    forked = fork(operator, failed, seq_of(operator, failed, "node_completed", "n1"))
    assert (failed["failed_items"], forked["failed_items"], len(failed_items(operator, forked))) == (1, 1, 1)
    assert rerun(operator, failed)["status"] == "completed"
    assert retry(operator, failed, expect=409)["code"] == "already_retried"


def test_later_rounds_of_a_loop_follow_the_map_and_earlier_ones_do_not(operator, service):
    service.replies["/pay-b"] = [BROKEN]
    each = batch(line(pays(service)), "[item]")
    done = operator.run(graph("start>loop:body>each loop:done>end", loop=node("Loop", items=list("abc")), each=each))
    assert rerun(operator, done)["failed_items"] == 0
    assert paths(service) == ["pay-a", "pay-b", "pay-c", "pay-b", "pay-c"]


def test_a_failed_item_of_a_flow_that_an_agent_ran_reaches_the_root_and_runs_again(operator, service, model):
    service.replies["/pay-b"] = [BROKEN]
    operator.save(line(batch(line(pays(service)), list("ab")), output={"ok": True}), name="payer")
    model.replies = [[("payer", {})], "One failed.", "All paid."]
    done = operator.run(line(node("Agent", prompt="Pay", tools=["payer"])))
    assert (done["failed_items"], failed_items(operator, done)[0]["item"]) == (1, "b")
    again = rerun(operator, done)
    assert (again["failed_items"], "All paid." in str(again["output"]), len(model.requests)) == (0, True, 3)
    assert sorted(paths(service)) == ["pay-a", "pay-b", "pay-b"]


WAITS = line(asks())


@pytest.mark.parametrize(
    ("flow", "says", "status"),
    [
        (line(node("Map", items=[1, 2], flow=WAITS)), "other unfinished child is cancelled", "failed"),
        (line(batch(WAITS, [1])), 'goes on, with item 0 of node "n1" as a failed item', "completed"),
        (
            line(node("SubFlow", flow=WAITS, retry={"attempts": 2, "backoff_seconds": 0})),
            'tries node "n1" again',
            "paused",
        ),
        (
            line(node("SubFlow", flow=WAITS, retry={"attempts": 2, "only_transient": True})),
            'fails at node "n1"',
            "failed",
        ),
        (
            graph("start>sub>end sub:error>end", sub=node("SubFlow", flow=line(node("SubFlow", flow=WAITS)))),
            'goes on by the error handle of node "sub"',
            "completed",
        ),
    ],
)
def test_the_warning_before_a_child_is_cancelled_says_what_then_happens(operator, flow, says, status):
    paused = operator.run(flow)
    child = {"id": paused["waiting"][0]["execution_id"]}
    assert says in operator.get(f"/flows/executions/{child['id']}/cancel-preview")["warning"]
    operator.cancel(child)
    assert operator.rested(paused)["status"] == status


def test_the_admin_warns_before_it_cancels_a_child_and_then_shows_the_failed_item(operator):
    paused = operator.run(line(batch(WAITS, [1, 2])))
    first, second = (question["execution_id"] for question in paused["waiting"])
    browser, listing = visit(operator), "/admin/flows/execution/"
    asked = [(listing, {"action": "cancel", "_selected_action": first}), (f"{listing}{second}/change/", {"cancel": ""})]
    for waiting, (url, form) in zip((2, 1), asked, strict=True):
        page = browser.post(url, form)
        assert ("as a failed item" in page.words, len(operator.rested(paused)["waiting"])) == (True, waiting)
        browser.post(url, values_of(page, "form.buttons") | {"confirmed": ""})
    assert operator.rested(paused)["failed_items"] == 2
    assert "2 items failed" in browser.get(listing).words
    assert "n1[1] : it was cancelled" in browser.get(f"{listing}{paused['id']}/change/").words


def test_a_child_that_waits_for_a_budget_keeps_its_place(admin, model):
    limit(admin, 0)
    paused = admin.run(line(batch(line(LLM, asks()), [1, 2, 3], concurrency=1, count_paused=False)))
    assert [question["kind"] for question in paused["waiting"]] == ["budget"]
    limit(admin, 100)
    admin.until(paused, lambda now: [question["kind"] for question in now["waiting"]] == ["input"] * 3)


def test_a_terminal_warns_when_it_cancels_a_child(embedded):
    path = embedded.write("batch.json", line(node("SubFlow", flow=WAITS)))
    paused = embedded.json("flow", "run", path, expect=3)
    assert 'fails at node "n1"' in embedded.run("flow", "cancel", paused["waiting"][0]["execution_id"]).stderr


def test_failed_items_are_listed_and_run_again_at_a_terminal(embedded):
    path = embedded.write("batch.json", line(batch(FAILS_ON_ODD, [1, 2]), sets(a=1)))
    done = embedded.quick_json("flow", "run", str(path))
    assert "completed, 1 item failed" in embedded.run("flow", "show", done["id"]).stdout
    assert '  item: 1\n  error: node "no": odd' in embedded.run("flow", "failed-items", done["id"]).stdout
    embedded.write(
        "batch.json",
        line(batch(graph("start>odd:true>no>end odd:false>end", odd=when("item % 2 == 1")), [1, 2]), sets(a=1)),
    )
    again = embedded.run("flow", "retry", done["id"], "--failed-items", "--file", str(path))
    assert ("runs again too: n2, end" in again.stderr, "failed" in again.stdout) == (True, False)
