"""Real Daphne: embedded on SQLite, and with a Celery worker on PostgreSQL and Redis."""

import json
import signal

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.graphs import asks, graph, line, node, sets, visits
from tests.services import eventually
from tests.standins.model import ModelServer
from tests.standins.service import Service


@pytest.fixture(params=["embedded", "servers"])
def qadra(request):
    installation = request.getfixturevalue(request.param)
    installation.env["QADRA_LEASE_SECONDS"] = "2"
    return installation


def launch(qadra):
    """The process that advances executions."""
    web = qadra.serve()
    return qadra.worker() if "REDIS_URL" in qadra.env else web


def relaunch(qadra):
    return qadra.worker() if "REDIS_URL" in qadra.env else qadra.serve()


def socket(qadra, execution, headers, after=0):
    url = f"ws://127.0.0.1:{qadra.port}/ws/executions/{execution['id']}?after={after}"
    return connect(url, additional_headers=headers, proxy=None, max_size=None)


def until_done(connection):
    messages = [json.loads(connection.recv(30))]
    while messages[-1]["event"] != "done":
        messages.append(json.loads(connection.recv(30)))
    return messages


def test_large_events_and_lists_arrive_whole(embedded):
    embedded.serve()
    api, text = embedded.member(), "é" * 1_500_000
    done = api.run(line(), {"text": text})
    with socket(embedded, done, api.headers) as watching:
        assert until_done(watching)[:-1] == (stored := api.events(done))
    assert (stored[0]["data"]["input"], stored[-1]["data"]["output"]) == ({"text": text},) * 2


def test_a_flow_streams_pauses_and_goes_on(qadra):
    with ModelServer() as model:
        qadra.env |= model.env
        model.delay = 0.02
        launch(qadra)
        api, stranger = qadra.member(), qadra.member("otto", tenant="elsewhere")
        flow = api.save(line(node("LLM", prompt="Hello"), asks("name"), output={"said": "{{ n1 }} {{ name }}"}))

        streamed = list(api.stream(f"/flows/{flow['id']}/execute", method="POST", body={}))
    [execution] = api.get("/flows/executions")["results"]
    stored = api.events(execution)
    assert [message for message in streamed if "seq" in message] == stored
    assert (
        "".join(each["data"]["text"] for each in streamed if each["event"] == "node_token") == execution["state"]["n1"]
    )
    assert streamed[-1] == {"event": "done", "data": {"status": "paused"}}

    resumed = api.stream(f"/flows/executions/{execution['id']}/events", headers={"Last-Event-ID": "3"})
    assert list(resumed)[:-1] == stored[3:]

    with socket(qadra, execution, api.headers) as watching:
        before = until_done(watching)
        api.answer(execution, {"name": "Ann"})
        after = until_done(watching)
    assert before[:-1] + after[:-1] == api.events(execution)
    assert api.read(execution)["output"] == {"said": "A reply from the model. Ann"}
    for headers in ({}, stranger.headers):
        with pytest.raises(InvalidStatus):
            socket(qadra, execution, headers)


def test_a_viewer_that_disconnects_affects_nothing_and_misses_nothing(qadra):
    launch(qadra)
    api = qadra.member()
    with Service() as service:
        flow = api.save(line(node("Http", url=f"{service.url}/held"), sets(a=1)))
        stream = api.stream(f"/flows/{flow['id']}/execute", method="POST", body={})
        first = [next(stream), next(stream)]
        stream.close()
        service.wait_for("/held")
        service.gate.set()
        [execution] = api.get("/flows/executions")["results"]
        rest = list(api.stream(f"/flows/executions/{execution['id']}/events?after={first[-1]['seq']}"))
    assert first + rest[:-1] == api.events(execution)
    assert rest[-1]["data"] == {"status": "completed"}


def test_after_a_kill_executions_go_on_from_their_last_committed_step(qadra):
    process = launch(qadra)
    api = qadra.member()
    with Service() as service:
        first, held = (node("Http", url=f"{service.url}/{path}", method="POST") for path in ("first", "held"))
        paused, running = api.run(line(first, asks("ok"))), api.start(line(first, held))
        service.wait_for("/held")
        process.kill()
        process.wait()
        service.gate.set()
        relaunch(qadra)
        assert api.answer(paused, {"ok": "yes"})["status"] == "completed"
        assert visits(api.rested(running)) == {"start": 1, "n1": 1, "n2": 1, "end": 1}
    assert len(service.calls("/first")) == 2
    lost, repeated = service.calls("/held")
    assert lost.headers["Idempotency-Key"] == repeated.headers["Idempotency-Key"]


def test_a_process_that_is_told_to_stop_hands_its_executions_over(qadra):
    qadra.env["QADRA_LEASE_SECONDS"] = "600"
    process = launch(qadra)
    api = qadra.member()
    with Service() as service:
        execution = api.start(line(node("Http", url=f"{service.url}/held")))
        service.wait_for("/held")
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        service.gate.set()
        relaunch(qadra)
        assert api.rested(execution)["status"] == "completed"


def test_more_viewers_than_database_connections_leave_the_api_answering(servers):
    servers.env["QADRA_DATABASE_CONNECTIONS"] = "3"
    launch(servers)
    api = servers.member()
    execution = api.start(graph("start>nap>end", nap=node("Wait", seconds=600)))
    streams = [api.stream(f"/flows/executions/{execution['id']}/events") for _ in range(8)]
    assert {next(stream)["event"] for stream in streams} == {"flow_started"}
    api.cancel(execution)
    assert {list(stream)[-1]["data"]["status"] for stream in streams} == {"cancelled"}


def test_executions_start_and_take_answers_while_redis_is_down(servers, redis):
    launch(servers)
    api = servers.member()
    redis.stop(signal.SIGKILL)
    paused = api.run(line(asks("name")))
    assert api.answer(paused, {"name": "Ann"})["output"] == {"name": "Ann"}


def test_the_first_admin_is_made_once_and_a_session_opens_a_socket_only_from_our_own_pages(embedded):
    first = embedded.serve()
    password = first.log.read_text().partition("password: ")[2].split()[0]
    first.terminate()
    first.wait()
    assert "password" not in embedded.serve().log.read_text()

    with httpx.Client(base_url=embedded.url) as browser:
        csrf = browser.get("/login/").cookies["csrftoken"]
        browser.post("/login/", data={"username": "admin", "password": password, "csrfmiddlewaretoken": csrf})
        assert browser.get("/api/me").json()["user"] == "admin"
        assert browser.post("/api/flows", json={"name": "forged"}).status_code == 403
        cookie = {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
    execution = embedded.member().run(line())
    with socket(embedded, execution, {**cookie, "Origin": embedded.url}) as watching:
        assert until_done(watching)[-1]["data"] == {"status": "completed"}
    with pytest.raises(InvalidStatus):
        socket(embedded, execution, {**cookie, "Origin": "http://elsewhere.example"})


def test_a_port_that_is_taken_is_reported(embedded):
    embedded.serve()
    second = embedded.spawn("serve", "--port", embedded.port)
    eventually(lambda: second.poll() is not None)
    assert second.returncode == 1
    assert "cannot listen" in second.log.read_text()
