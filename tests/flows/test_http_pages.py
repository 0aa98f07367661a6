"""The Http node's forms and pages."""

from urllib.parse import parse_qsl

from qadra import connections
from tests.crashes import lose_worker
from tests.flows.test_cases import differences, save_test
from tests.flows.test_retry import fork, retry
from tests.graphs import line, node
from tests.standins.base import Reply
from tests.standins.service import Service

AGAIN = {"attempts": 2, "backoff_seconds": 0}


def fetches(**config):
    return line(node("Http", **config), output={"all": "{{ n1.body }}", "pages": "{{ [n1.pages, n1.has_more] }}"})


def page(items, link=None):
    return Reply(items, headers={"Link": f'<{link}>; rel="next"'} if link else {})


def paths(service):
    return [request.path for request in service.requests]


def test_a_form_has_lists_and_nested_keys(operator, service):
    form = {"to": "{{ to }}", "tag": ["a", "b"], "paid": True, "note": None, "items": [{"price": 5.0, "of": ["x"]}]}
    operator.run(line(node("Http", url=service.url, method="POST", form=form)), {"to": "é&a=b +"})
    [request] = service.requests
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
    assert parse_qsl(request.body.decode()) == [
        *[("to", "é&a=b +"), ("tag", "a"), ("tag", "b"), ("paid", "true")],
        *[("items[0][price]", "5"), ("items[0][of][0]", "x")],
    ]


def test_no_key_in_a_form_can_pass_for_another_field(operator, service):
    flow = operator.save(line(node("Http", url=service.url, method="POST", form="{{ form }}")))
    for form, words in [
        ({"to": {"cents": 5, "cents][": 900}}, "holds a bracket"),
        ({"to": {"cents": 5}, "to[cents]": 900}, 'would be taken for "to"'),
    ]:
        assert words in operator.run(flow, {"form": form})["error"]
    assert not service.requests


def test_options_that_do_not_go_together_are_refused(operator):
    for config, words in [
        ({"form": {"a": 1}, "json": {"a": 1}}, '"form" or "json", not both'),
        ({"paginate": {"cursor": "after"}}, '"cursor" needs "next"'),
        ({"paginate": {"next": "page.body.n", "cursor": "n", "cursor_in": "body"}}, 'needs "json" or "form"'),
        ({"paginate": {"max_page": 3}}, "max_page"),
        ({"paginate": {"max_pages": 10_001}}, "10,000"),
    ]:
        flow = line(node("Http", url="https://crm.example", **config))
        [problem] = operator.post("/flows/validate", {"flow_data": flow})["problems"]
        assert (problem["severity"], words in problem["message"]) == ("error", True), problem


def test_pages_follow_the_link_header_under_a_connection_whose_keys_the_links_repeat(operator, service):
    connections.save(operator.tenant, "crm", f"{service.url}/T0KEN4T0KEN4T0KEN?key=hunter2hunter2")
    base = "/T0KEN4T0KEN4T0KEN"
    links = f'<{base}/z>; title="a, b; rel=next"; rel=last, '
    links += f'<{service.url}{base}/b%2F?key=hunter2hunter2&in=1,2>; REL="x next"'
    service.replies = {
        f"{base}/a": [Reply([1, 2], headers={"Link": links})],
        f"{base}/b%2F": [page([], "c")],
        f"{base}/c": [page([3])],
    }
    done = operator.run(fetches(connection="crm", url="a", query={"per": 2}, paginate=True))
    assert done["output"] == {"all": [1, 2, 3], "pages": [3, False]}
    key = {"key": ["hunter2hunter2"]}
    assert [request.query for request in service.requests] == [key | {"per": ["2"]}, key | {"in": ["1,2"]}, key]
    assert not any(secret in str(operator.events(done)) for secret in ("hunter2", "T0KEN"))
    assert [event["data"]["about"]["name"] for event in operator.events(done, "call_started")] == [
        f"page {number}" for number in (1, 2, 3)
    ]


def test_a_path_that_the_connections_address_hides_is_in_no_recorded_page(operator, service):
    connections.save(operator.tenant, "crm", f"{service.url}/hooks/unguessable")
    service.replies = {"/hooks/unguessable/a": [page([1], "b")], "/hooks/unguessable/b": [page([2])]}
    done = operator.run(fetches(connection="crm", url="a", paginate=True))
    assert (done["output"]["all"], "unguessable" in str(operator.events(done))) == ([1, 2], False)


def test_an_expression_gives_the_next_url_or_a_cursor_for_the_query_or_the_body(operator, service):
    def run(paginate, **config):
        service.requests.clear()
        service.replies["/"] = [Reply({"data": [1], "next": "/?at=%3D"}), Reply({"data": [2]})]
        paginate = {"items": "page.body.data", "next": "page.body.next | default(none)", **paginate}
        assert operator.run(fetches(url=f"{service.url}?at=0&per=1", paginate=paginate, **config))["output"]["all"] == [
            1,
            2,
        ]
        return service.requests[1]

    assert run({}).query == {"at": ["="]}
    assert run({"cursor": "at"}).query == {"per": ["1"], "at": ["/?at=%3D"]}
    assert run({"cursor": "n", "next": "page.number + 1 if page.number < 2 else none"}).query["n"] == ["2"]
    last_item = "page.body.data[-1] if page.body.next is defined else none"
    assert run({"cursor": "after", "next": last_item}).query["after"] == ["1"]
    second = run({"cursor": "variables.after", "cursor_in": "body"}, method="POST", json={"variables": {"first": 1}})
    assert second.json() == {"variables": {"first": 1, "after": "/?at=%3D"}}
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == 2


def test_no_crash_attempt_retry_or_fork_fetches_a_page_again(operator, service):
    service.replies = {
        "/1": [page([1], "/held")],
        "/held": [page([2], "/3")] * 2,
        "/3": [Reply(status=503), Reply({"ok": False}), Reply(status=503), page([3]), page([3])],
    }
    execution = operator.start(fetches(url=f"{service.url}/1", paginate=True, retry={**AGAIN, "attempts": 3}))
    service.wait_for("/held")
    lose_worker()
    service.wait_for("/held", 2)
    service.gate.set()
    failed = operator.rested(execution)
    assert "HTTP 503" in failed["error"]
    assert retry(operator, failed)["output"]["all"] == [1, 2, 3]
    second_page = operator.events(failed, "call_completed")[1]["seq"]
    assert fork(operator, failed, second_page)["output"]["all"] == [1, 2, 3]
    assert paths(service) == ["/1", "/held", "/held", *["/3"] * 5]


def test_pages_end_at_a_loop_at_their_limit_and_at_the_rail_on_state(operator, service, rails):
    def run(paginate, **config):
        service.requests.clear()
        service.replies = {"/1": [page([1], "/2")], "/2": [page(["x" * 600], "/3")], "/3": [page(["x" * 600], "/2")]}
        return operator.run(fetches(url=f"{service.url}/1", paginate=paginate, **config))

    assert "page 3 leads back to page 2" in run(True, retry=AGAIN)["error"]
    assert 'raise "max_pages"' in run({"max_pages": 2})["error"]
    assert paths(service) == ["/1", "/2"]
    assert run({"max_pages": 1, "stop_at_limit": True})["output"] == {"all": [1], "pages": [1, True]}
    assert '"items" must give a list' in run({"items": "page.status"})["error"]
    assert "default(none)" in run({"next": "page.body.nxt"})["error"]
    assert 'set "cursor"' in run({"next": "2"})["error"]
    rails(state_bytes=1_100)
    assert run(True)["error_code"] == "rail_state_bytes"


def test_no_credential_follows_a_link_to_another_origin(operator, service):
    connections.save(operator.tenant, "crm", service.url, headers={"X-Key": "hunter2hunter2"})
    with Service() as other:
        service.replies["/"], other.replies["/"] = [page([1], other.url)] * 2, [page([2])]
        assert f"leads elsewhere, to {other.url}" in operator.run(fetches(connection="crm", paginate=True))["error"]
        done = operator.run(fetches(url=service.url, headers={"X-Key": "mine"}, paginate=True))
        assert (done["output"]["all"], ["X-Key" in request.headers for request in other.requests]) == ([1, 2], [False])


def test_a_flow_test_runs_the_expressions_on_recorded_pages_and_sends_nothing(operator, service):
    connections.save(operator.tenant, "crm", service.url)
    service.replies["/"] = [Reply({"data": [1], "next": "b"}), Reply(status=500), Reply({"data": [2], "next": None})]
    paginate = {"items": "page.body.data", "next": "page.body.next", "cursor": "at"}
    flow = operator.save(fetches(connection="crm", method="POST", paginate=paginate, retry=AGAIN))
    save_test(operator, operator.run(flow))
    assert differences(operator, flow) == []
    changed = fetches(connection="crm", method="POST", paginate={**paginate, "items": "[0]"}, retry=AGAIN)
    assert differences(operator, flow, flow_data=changed)[0].startswith("output.all")
    unpaged = fetches(url=service.url, method="POST", retry=AGAIN)
    assert "cannot be run on recorded calls" in differences(operator, flow, flow_data=unpaged)[0]
    assert len(service.requests) == 3
