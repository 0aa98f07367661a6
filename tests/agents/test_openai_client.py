"""`/v1`, with the official client against a real `qadra serve`."""

import json
import threading
from uuid import uuid4

import httpx
import openai
import pytest

from tests.agents.conftest import document, told
from tests.api import at_once
from tests.graphs import asks, graph, line, node
from tests.installation import Installation
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.model import INPUT_TOKENS, OUTPUT_TOKENS, ModelServer
from tests.standins.service import Service
from tests.test_docs import blocks

ECHO = line(output={"answer": "You said: {{ user_message }}"})
WRITES = node("LLM", prompt="{{ user_message }}")
DELEGATES = node("Agent", prompt="{{ user_message }}", instructions="Help.")
TOOL = {"type": "function", "function": {"name": "weather"}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def takes(*inputs, answer):
    return graph("start>end", start=node("Start", inputs=list(inputs)), end=node("End", output={"answer": answer}))


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with (
        ModelServer() as model,
        Service() as service,
        Installation.embedded(tmp_path_factory.mktemp("v1"), QADRA_EMBEDDING_MODEL="off", **model.env) as site,
    ):
        site.model, site.service, site.server = model, service, site.serve()
        site.user, site.operator = site.member("uma", "user"), site.member("olive", "operator")
        calls = node("Http", url=service.url)
        flows = {
            **dict.fromkeys(["echo", "ops", "flow:odd", "HR / Leave ü?", "slash/"], ECHO),
            "history": line(output={"answer": "{{ history }}"}),
            "drafts": line(node("LLM", prompt="{{ user_message }}"), output={"answer": "Checked: {{ n1 }}"}),
            "writes": line(WRITES, output={"answer": "{{ n1 }}"}),
            "delegates": line(DELEGATES, output={"answer": "{{ n1.answer }}"}),
            "signs off": line(WRITES, asks(), output={"answer": "{{ n1 }}"}),
            "asks": line(asks(prompt="Sure about {{ user_message }}?"), output={"answer": "Done."}),
            "calls": line(calls, output={"answer": "Called for {{ user_message }}"}),
            "fails": graph("start>calls>fail", calls=calls, fail=node("Fail", message="no luck")),
            "held": line(node("Http", url=f"{service.url}/held"), output={"answer": "At last."}),
            "no answer": line(node("SetState", values={"team": "billing"})),
            "needs": takes("city", answer="{{ user_message }} in {{ city }}"),
            "sample": takes({"name": "claim", "default": "the sample"}, answer="Filed {{ claim }}"),
        }
        for name, flow in flows.items():
            site.operator.save(flow, name=name)
        for name, fields in {"off": {"is_active": False}, "hr": {"run_roles": ["hr"]}}.items():
            site.operator.save(ECHO, name=name, **fields)
        yield site
        assert "Traceback" not in site.server.log.read_text()


@pytest.fixture
def site(installation):
    installation.service.gate.clear()
    for seen in (installation.model.requests, installation.model.replies, installation.service.requests):
        seen.clear()
    yield installation
    installation.service.gate.set()


@pytest.fixture
def client(site):
    with client_of(site, site.user.token) as opened:
        yield opened


def client_of(site, token):
    return openai.OpenAI(base_url=f"{site.url}/v1", api_key=token)


def turn(role, content):
    return {"role": role, "content": content}


def create(client, model, said="Hello", **options):
    messages = [turn("user", said)] if isinstance(said, str) else said
    return client.chat.completions.create(model=model, messages=messages, **options)


def text(client, model, said="Hello", **options):
    reply = create(client, model, said, **options)
    if options.get("stream"):
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    return reply.choices[0].message.content


def refusal(kind, client, model, said="Hello", **options):
    with pytest.raises(kind) as raised:
        text(client, model, said, **options)
    return raised.value


def written(*parts):
    """Return a model's reply of these parts: texts, an Event to wait for, or the name of a tool in a tuple."""

    def frame(delta, reason=None):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
        chunk = head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        return f"data: {json.dumps(chunk)}\n\n".encode()

    def frames():
        for part in parts:
            if isinstance(part, threading.Event):
                assert part.wait(60)
            elif isinstance(part, tuple):
                function = {"name": part[0], "arguments": "{}"}
                yield frame({"tool_calls": [{"index": 0, "id": uuid4().hex, "type": "function", "function": function}]})
            else:
                yield frame({"content": part})
        yield frame({}, "tool_calls" if isinstance(parts[-1], tuple) else "stop")
        yield b"data: [DONE]\n\n"

    return Reply(frames(), headers={"Content-Type": "text/event-stream"})


def once():
    return {"Idempotency-Key": str(uuid4())}


def test_the_list_has_the_members_agents_and_the_flows_that_need_only_a_message(site, client):
    names = [model.id for model in client.models.list()]
    assert names[:3] == ["assistant", "data", "knowledge"]
    assert {"echo", "flow:ops", "flow:flow:odd", "HR / Leave ü?", "slash/"} < set(names)
    assert not {"ops", "off", "hr", "needs", "sample", "no answer", "history"} & set(names)
    assert [client.models.retrieve(name).id for name in names] == names
    assert {"ops", "flow:ops"} < {model.id for model in client_of(site, site.operator.token).models.list()}


@pytest.mark.parametrize("name", ["echo", "flow:echo", "flow:ops", "flow:flow:odd", "HR / Leave ü?"])
def test_a_flow_gets_the_message_and_its_answer_is_the_reply(client, name):
    reply = create(client, name)
    assert (reply.model, reply.choices[0].message.content) == (name, "You said: Hello")
    assert (reply.choices[0].finish_reason, reply.qadra["status"]) == ("stop", "completed")


def test_what_a_member_may_not_run_is_refused(site, client):
    assert "role operator" in refusal(openai.PermissionDeniedError, client, "ops").message
    assert "role hr" in refusal(openai.PermissionDeniedError, client, "hr").message
    assert refusal(openai.BadRequestError, client, "off").code == "inactive_flow"
    assert refusal(openai.NotFoundError, client, "agent:echo").code == "model_not_found"
    assert 'did you mean "echo"' in refusal(openai.NotFoundError, client, "ecko").body["message"]
    assert refusal(openai.AuthenticationError, client_of(site, "wrong"), "echo").code == "invalid_api_key"
    outsider = client_of(site, site.member("otto", "admin", tenant="elsewhere").token)
    error = refusal(openai.NotFoundError, outsider, "echo", stream=True)
    assert (error.type, error.param, error.code) == ("invalid_request_error", "model", "model_not_found")
    with pytest.raises(openai.NotFoundError, match="not active"):
        client.models.retrieve("off")


def test_another_path_says_what_is_served_and_a_trailing_slash_is_optional(site, client):
    with pytest.raises(openai.NotFoundError, match="POST /v1/chat/completions"):
        client.responses.create(model="echo", input="Hello")
    assert site.user.http.get("/v1/models/echo/").json()["id"] == "echo"
    assert site.user.http.get("/v1/models/a%00b").status_code == 404
    body = {"model": "echo", "messages": [turn("user", "Hi")]}
    assert site.user.http.post("/v1/chat/completions/", json=body).json()["object"] == "chat.completion"
    assert site.user.http.post("/v1/chat/completions", json=[]).json()["error"]["type"] == "invalid_request_error"
    assert httpx.get(f"{site.url}/v1/models").json()["error"]["code"] == "invalid_api_key"


def test_a_flow_gets_the_instructions_and_the_earlier_turns_as_its_history(client):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    said = [turn("system", "Be brief."), turn("user", parts), turn("assistant", "Yes?"), turn("assistant", None)]
    said += [turn("user", "Three"), turn("developer", "Be kind.")]
    expected = [turn("system", "Be brief.\n\nBe kind."), turn("user", "One\nTwo"), turn("assistant", "Yes?")]
    assert json.loads(text(client, "history", said)) == expected


@pytest.mark.parametrize(("length", "kept"), [(1, 40), (4_500, 4), (50_000, 2)])
def test_a_long_history_keeps_its_instructions_and_its_latest_exchanges(client, length, kept):
    turns = [turn(("user", "assistant")[n % 2], f"{'x' * length} {n}") for n in range(60)]
    system, *rest = json.loads(text(client, "history", [turn("system", "Be brief."), *turns, turn("user", "So?")]))
    assert (system["content"], len(rest), rest[0]["role"], rest[-1]["content"][-2:]) == (
        "Be brief.",
        kept,
        "user",
        "59",
    )
    assert sum(len(each["content"]) for each in rest) < 24_100


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"n": 2}, "n"),
        ({"tools": [TOOL]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"logprobs": True}, "logprobs"),
        ({"extra_body": {"connection": "demo"}}, "connection"),
        ({"said": []}, "messages"),
        ({"said": " "}, "messages"),
        ({"said": "x" * 100_001}, "messages"),
        ({"said": [turn("user", "Hi"), turn("assistant", "Well,")]}, "messages"),
        ({"said": [turn("user", [PICTURE])]}, "messages.0.content"),
        ({"said": [turn("user", ["Hi"])]}, "messages.0.content"),
        ({"said": [turn("tool", "12"), turn("user", "Hi")]}, "messages.0.role"),
    ],
)
def test_a_request_that_would_get_a_wrong_result_is_refused_and_starts_nothing(site, client, options, param):
    assert refusal(openai.BadRequestError, client, "calls", **options).param == param
    assert not site.service.requests


def test_harmless_parameters_are_ignored_and_a_stop_sequence_ends_the_answer(client):
    harmless = {"temperature": 0.2, "max_tokens": 1, "n": 1, "user": "u", "tools": [TOOL], "tool_choice": "none"}
    assert text(client, "echo", stream=None, stop=None, extra_body={"chat_id": 1}, **harmless) == "You said: Hello"
    assert text(client, "echo", stop=["Hello", ":"]) == text(client, "echo", stop=":", stream=True) == "You said"


def test_a_flow_with_other_inputs_runs_only_when_they_are_sent(client):
    assert 'needs "city"' in refusal(openai.BadRequestError, client, "needs").body["message"]
    assert "does not read the message" in refusal(openai.BadRequestError, client, "sample").message
    assert text(client, "needs", extra_body={"input": {"city": "Oslo"}}) == "Hello in Oslo"
    assert text(client, "sample", extra_body={"input": {}}) == "Filed the sample"


def test_a_flow_without_an_answer_replies_with_its_output_as_json(client):
    assert json.loads(text(client, "no answer")) == {"team": "billing"}


def test_a_stream_adds_up_to_the_flows_answer_and_ends_with_the_usage(client):
    whole = create(client, "drafts")
    options = {"model": "drafts", "messages": [turn("user", "Hello")], "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(**options) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == whole.choices[0].message.content == "Checked: A reply from the model."
    assert streamed.usage == whole.usage
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
    long = "Grüße\u2028🙂 " * 1000 + "."
    assert text(client, "echo", long, stream=True) == f"You said: {long}"


def test_an_agents_stream_has_its_final_answer_and_its_sources(site, client):
    document(site.operator, "Leave", "Parental leave lasts 20 weeks.")
    site.model.replies[:] = ["It lasts 20 weeks [1] [7]."] * 2
    answers = {text(client, "knowledge", "How long is parental leave?", stream=stream) for stream in (True, False)}
    assert answers == {"It lasts 20 weeks [1].\n\nSources:\n- [1] Leave"}


@pytest.mark.parametrize("name", ["assistant", "writes", "delegates"])
def test_text_arrives_while_the_model_is_still_writing(site, client, name):
    opened, released = threading.Event(), threading.Event()
    site.model.replies[:] = [written(opened, "Once", released, " upon", " a time.")]
    stream = create(client, name, stream=True)
    opened.set()
    pieces = filter(None, (chunk.choices[0].delta.content for chunk in stream))
    assert next(pieces) == "Once"
    released.set()
    assert "".join(pieces) == " upon a time."


def test_a_request_that_joins_a_reply_under_way_gets_it_whole(site, client):
    key, released = once(), threading.Event()
    site.model.replies[:] = [written("Once", released, " upon a time.")]
    with create(client, "assistant", stream=True, extra_headers=key) as first:
        assert next(filter(None, (chunk.choices[0].delta.content for chunk in first))) == "Once"
        second = create(client, "assistant", stream=True, extra_headers=key)
    released.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in second) == "Once upon a time."


@pytest.mark.parametrize("tool", ["echo", "no_such_tool"])
def test_text_before_a_tool_call_stays_in_the_stream(site, client, tool):
    site.model.replies[:] = [written("Let me ", "look. ", (tool,)), "It is done."]
    assert text(client, "assistant", stream=True) == "Let me look.\n\nIt is done."


def test_an_agent_that_finds_no_answer_never_streams_its_marker(site, client):
    document(site.operator, "Parking", "Parking is behind the depot.")
    site.model.replies[:] = [written("NOT", "_FOUND", ".")]
    assert text(client, "knowledge", "Is parking free?", stream=True).startswith("I found nothing")
    assert len(site.model.requests) == 1


def test_a_draft_that_waits_for_sign_off_is_not_streamed(site, client):
    assert text(client, "signs off", stream=True).startswith('The flow "signs off" is waiting.')
    assert len(site.model.requests) == 1


def test_the_assistant_hears_the_conversation_and_passes_the_message_to_a_flow(site, client):
    site.model.replies[:] = [[("drafts", {})], "A draft.", "It is done."]
    said = [turn("system", "Speak French."), turn("user", "I am Uma."), turn("assistant", "Hi."), turn("user", "Draft")]
    reply = create(client, "assistant", said)
    assert (reply.choices[0].message.content, reply.usage.prompt_tokens) == ("It is done.", 3 * INPUT_TOKENS)
    assert told(site.model, 0).endswith("Speak French.\nI am Uma.\nHi.\nDraft")
    assert told(site.model, 1) == "Draft"


def test_only_the_caller_reads_an_execution_and_a_run_keeps_no_question(site, client):
    execution = {"id": create(client, "echo").qadra["execution_id"]}
    assert (site.user.read(execution)["withheld"], site.operator.read(execution)["withheld"]) == (False, True)
    question, before = "Where does the zebra sleep?", site.user.get("/conversations")
    site.model.replies[:] = [f"You asked: {question}"]
    reply = create(client, "assistant", question)
    assert reply.choices[0].message.content == f"You asked: {question}"
    run = f"/runs/{reply.qadra['execution_id']}"
    assert (site.user.get(run)["answer"], site.operator.get(run)["withheld"]) == ("You asked: [the question]", True)
    assert site.user.get("/conversations") == before
    assert "zebra" not in site.server.log.read_text()


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_is_an_error_that_the_client_does_not_retry(site, client, stream):
    error = refusal(openai.APIError, client, "fails", stream=stream)
    assert (error.code, "no luck" in error.message, len(site.service.requests)) == ("execution_failed", True, 1)
    assert stream or (error.status_code, error.response.headers["x-should-retry"]) == (424, "false")
    site.model.replies[:] = [Reply({"error": {"message": "no such model"}}, status=400)]
    assert (
        'the agent "assistant" failed' in refusal(openai.APIError, client, "assistant", stream=stream).body["message"]
    )
    assert len(site.model.requests) == 1


@pytest.mark.parametrize("name", ["calls", "assistant"])
def test_requests_with_one_idempotency_key_share_one_execution(site, client, name):
    key, question = once(), "What is on the list?"
    site.model.replies[:] = [f"Called for {question}"]
    answers = at_once(*[lambda: text(client, name, question, extra_headers=key)] * 2)
    assert {*answers, text(client, name, question, extra_headers=key, stream=True)} == {f"Called for {question}"}
    error = refusal(openai.ConflictError, client, name, "Another", extra_headers=key)
    assert error.response.request.headers["x-stainless-retry-count"] == "0"
    assert len(site.service.requests) + len(site.model.requests) == 1


def test_a_flow_that_pauses_replies_with_its_question_and_a_link(site, client):
    reply = create(client, "asks", "it", extra_headers=(key := once()))
    content, execution = reply.choices[0].message.content, {"id": reply.qadra["execution_id"]}
    assert content.startswith('The flow "asks" is waiting.\n\n> Sure about it?')
    assert content.endswith(f" {site.url}/executions/{execution['id']}/")
    assert (reply.qadra["status"], text(client, "asks", "it", extra_headers=key, stream=True)) == ("paused", content)
    site.user.answer(execution)
    assert text(client, "asks", "it", extra_headers=key) == "Done."


def test_a_slow_flow_replies_with_a_link_before_the_client_would_time_out(site, client):
    reply = create(client, "held", extra_headers={"x-stainless-read-timeout": "0.1"})
    assert reply.choices[0].message.content.startswith('The flow "held" is still running.')
    site.service.gate.set()
    assert site.user.rested({"id": reply.qadra["execution_id"]})["output"] == {"answer": "At last."}


def test_a_stream_is_kept_alive_and_its_flow_goes_on_when_the_client_leaves(site, client):
    with create(client.with_streaming_response, "held", stream=True) as response:
        lines = filter(None, response.iter_lines())
        first = json.loads(next(lines).removeprefix("data:"))
        assert next(lines) == ":"
    site.service.gate.set()
    assert site.user.rested({"id": first["id"].removeprefix("chatcmpl-")})["output"] == {"answer": "At last."}


def test_an_agents_reply_that_the_client_left_arrives_in_the_callers_chat(site, client):
    site.model.replies[:] = [[("held", {})], "It has finished."]
    impatient, headers = client.with_options(max_retries=0, timeout=0.5), {"x-stainless-read-timeout": "600"}
    refusal(openai.APITimeoutError, impatient, "assistant", "Run held", extra_headers=headers)
    eventually(lambda: site.service.requests)
    site.service.gate.set()
    [kept] = [each for each in site.user.get("/conversations")["results"] if each["title"] == "Run held"]
    eventually(lambda: site.user.get(f"/conversations/{kept['id']}")["messages"][1]["content"] == "It has finished.")


def test_cancelling_the_execution_ends_its_stream_with_an_error(site, client):
    stream = create(client, "held", stream=True)
    site.user.cancel({"id": next(stream).id.removeprefix("chatcmpl-")})
    with pytest.raises(openai.APIError, match="was cancelled"):
        list(stream)


def test_the_program_in_the_manual_runs(site, monkeypatch, capsys):
    monkeypatch.setenv("QADRA_TOKEN", site.user.token)
    program = blocks("openai-api.md", "python")[0]
    assert 'base_url="http://127.0.0.1:8000/v1"' in program
    exec(program.replace("http://127.0.0.1:8000", site.url), {})
    assert "A reply from the model." in capsys.readouterr().out
