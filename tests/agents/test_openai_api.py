"""`/v1` in this process, for what needs a browser's session, a tool of the test's own or another setting."""

import json

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from agents.openai_api import replies
from qadra.core import members, tokens
from qadra.core.actors import Actor
from qadra.core.models import Member
from qadra.core.rates import Rate
from qadra.web.accounts import recheck
from tests.agents.conftest import COUNT, decide, ended, refund
from tests.api import Api
from tests.graphs import asks, line, node
from tests.pages.conftest import visit
from tests.production.test_query_counts import statements

ECHO = line(output={"answer": "{{ user_message }}"})


def send(who, name, said="Hello", **body):
    body |= {"model": name, "messages": [{"role": "user", "content": said}]}
    return Client(headers=who.headers, raise_request_exception=False).post(
        "/v1/chat/completions", body, "application/json"
    )


def content(response):
    return response.json()["choices"][0]["message"]["content"]


def last_frame(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content]).decode()

    return json.loads(async_to_sync(read)().strip().splitlines()[-1].removeprefix("data:"))


@pytest.fixture
def held(operator, service):
    yield operator.save(line(node("Http", url=f"{service.url}/held")), name="held")
    service.gate.set()


def test_an_agent_that_waits_for_an_approval_links_to_a_chat_where_its_answer_arrives(
    operator, approver, model, own, ledger, settings
):
    settings.QADRA_URL = "https://qadra.example"
    own("refund")
    model.replies[:] = [[refund("order 14")], "It is refunded."]
    response = send(operator, "helper")
    about = response.json()["qadra"]
    assert content(response).startswith('The agent "helper" is waiting.\n\n> ')
    assert content(response).endswith(about["link"])
    assert (about["status"], about["link"].startswith("https://qadra.example/chat/")) == ("paused", True)
    run = operator.get(f"/runs/{about['execution_id']}")
    decide(approver, run["approvals"][0]["id"])
    ended(operator, run)
    assert "It is refunded." in visit(operator).get(about["link"].removeprefix(settings.QADRA_URL)).text
    assert ledger.entries == ["order 14"]


def test_the_assistant_says_that_its_flow_waits_and_links_to_the_question(user, operator, model):
    operator.save(line(asks(prompt="Sure about {{ user_message }}?")), name="asks")
    model.replies[:] = [[("asks", {})], "I started it."]
    response = send(user, "assistant")
    assert content(response).startswith('I started it.\n\nThe flow "asks" is waiting.\n\n> Sure about Hello?')
    assert "Sure about Hello?" in visit(user).get(response.json()["qadra"]["link"]).text


def test_a_question_for_another_role_reaches_it_and_the_caller_can_still_follow(user, operator, approver):
    operator.save(line(asks(role="approver")), name="asks")
    about = send(user, "asks").json()["qadra"]
    assert visit(user).get(about["link"]).status_code in (200, 503)  # 503 until the canvas is built
    assert [question["execution_id"] for question in approver.get("/flows/questions")["results"]] == [
        about["execution_id"]
    ]


def test_the_data_agent_takes_a_connection_that_the_caller_may_use(user, model, database):
    database("zoo")
    database("vault", roles=["finance"])
    model.replies[:] = [COUNT, "Three."]
    assert content(send(user, "data", connection="zoo")) == "Three."
    assert send(user, "data", connection="vault").status_code == 403
    assert send(user, "data", input={"a": 1}).json()["error"]["param"] == "input"


def test_a_limited_token_has_only_its_own_roles_and_a_session_has_none(admin):
    admin.save(ECHO, name="staff", run_roles=["operator"])
    limited = Api(tokens.create(Member.objects.get(user=admin.user), roles=["user"])[1])
    assert [send(who, "staff").status_code for who in (admin, limited)] == [200, 403]
    assert "staff" not in Client(headers=limited.headers).get("/v1/models").text
    assert visit(admin).get("/v1/models").status_code == 401


def test_a_long_list_of_models_takes_as_many_queries_as_a_short_one(user, operator, own):
    def count_after_adding(name):
        operator.save(ECHO, name=name)
        own(name=name)
        with statements() as sent:
            assert f"flow:{name}" in Client(headers=user.headers).get("/v1/models").text
        return len(sent)

    assert count_after_adding("one") == count_after_adding("two")


def test_a_flow_that_outlasts_the_wait_replies_with_a_link(user, held, settings):
    settings.QADRA_AGENT_SECONDS = 0.05
    assert content(send(user, "held")).startswith('The flow "held" is still running.')


def test_a_stream_ends_with_an_error_once_the_caller_is_removed(user, held, monkeypatch):
    monkeypatch.setattr(recheck, "INTERVAL_SECONDS", 0)
    response = send(user, "held", stream=True)
    members.remove(Actor.system(user.tenant), Member.objects.get(user=user.user))
    error = last_frame(response)["error"]
    assert (error["code"], error["type"]) == ("access_ended", "permission_error")
    assert error["request_id"] == response["X-Request-ID"]


def test_a_fault_in_qadra_is_an_error_that_forbids_a_retry(user, operator, monkeypatch):
    operator.save(ECHO, name="echo")
    monkeypatch.setattr(replies, "collect", lambda *arguments: 1 / 0)
    response = send(user, "echo")
    assert (response.status_code, response["X-Should-Retry"]) == (500, "false")
    assert response.json()["error"]["type"] == "server_error"
    assert last_frame(send(user, "echo", stream=True))["error"]["code"] == "internal"


def test_a_request_over_the_rate_limit_may_be_retried(user, settings):
    settings.QADRA_RATE_LIMIT = Rate.parse("1/hour")
    send(user, "nothing")
    response = send(user, "nothing")
    assert (response.status_code, response.json()["error"]["code"]) == (429, "rate_limit_exceeded")
    assert ("Retry-After" in response, "X-Should-Retry" in response) == (True, False)
