"""What nodes, agents and the chat make of a model that misbehaves."""

import time
from datetime import UTC, datetime, timedelta
from itertools import repeat
from threading import Event

import pytest

from qadra.llm import replies, schemas
from tests.graphs import doubling, graph, line, node
from tests.models.conftest import connect, note_of
from tests.standins.base import Reply
from tests.standins.model import Ends, Fails, ModelServer
from tests.standins.protocols import sse

ASK = node("LLM", prompt="Hi")
CHUNK = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "small"}
TEXT = {"text": "Acme grew."}
NODES = {
    "LLM": ASK,
    "LLM with a schema": node("LLM", prompt="Hi", max_tokens=9, output_schema={"type": "object"}),
    "Extract": node("Extract", input_key="text", output_variables=["city"]),
    "Router": node("Router", input_key="text", routes=[{"handle": "bug"}]),
    "ClaimValidation": node("ClaimValidation", input_key="text", evidence_key="text"),
    "Agent": node("Agent", prompt="Hi", instructions="Help."),
}


def chunk(reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return sse({"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]})


def stream(frames):
    return Reply(iter(frames), headers={"Content-Type": "text/event-stream"})


@pytest.mark.parametrize("name", NODES)
def test_no_node_makes_a_result_of_a_reply_that_is_not_whole(operator, model, name):
    flow = operator.save(graph(f"start>n1{':default' * (name == 'Router')}>end", n1=NODES[name]))
    causes = {
        "length": "cut at its token limit",
        "filter": "content filter",
        "refusal": "I cannot help",
        None: "ended before",
    }
    for reason, cause in causes.items():
        model.replies = [Ends('{"city": "Os', reason)]
        assert cause in operator.run(flow, TEXT)["error"]


@pytest.mark.parametrize("text", ["", "<think>Let me see"])
def test_a_cut_text_that_is_empty_fails_although_max_tokens_is_set(operator, model, text):
    model.replies = [Ends(text, "length")]
    assert operator.run(line(node("LLM", prompt="Hi", max_tokens=5)))["error_code"] == "reply_cut"


def test_a_server_that_closes_its_stream_but_gives_no_finish_reason_is_believed(operator, model):
    model.replies = [stream([chunk(content="Hello"), sse("[DONE]")])]
    assert operator.run(line(ASK))["output"] == {"n1": "Hello"}


@pytest.mark.parametrize("status", [429, 529])
def test_a_chat_waits_as_long_as_a_busy_server_says_and_then_answers(user, model, no_backoff, status):
    asked_at = []

    def busy_at_first(asked):
        asked_at.append(time.monotonic())
        return Fails(status, retry_after=1) if len(asked_at) == 1 else "Hello."

    model.default = busy_at_first
    reply = user.post(f"/conversations/{user.post('/conversations', {})['id']}/messages", {"content": "Hi"})
    assert (reply["status"], reply["content"]) == ("completed", "Hello.")
    assert asked_at[1] - asked_at[0] >= 1


def test_a_server_that_stays_busy_is_tried_four_times_and_one_out_of_credit_once(operator, model, no_backoff):
    model.default = lambda asked: Fails(429, "Slow down.")
    assert operator.run(line(ASK))["error"].endswith("answered 429: Slow down; try again later")
    model.replies = [Reply({"error": {"message": "No credit.", "code": "insufficient_quota"}}, 429)]
    assert "out of credit" in operator.run(line(ASK))["error"]
    assert len(model.requests) == 5


@pytest.mark.parametrize("name", ["Agent", "Http"])
def test_a_nodes_retry_waits_out_a_long_retry_after(operator, model, settings, name):
    settings.QADRA_HTTP_ALLOW, soonest = ["127.0.0.1"], datetime.now(UTC) + timedelta(seconds=300)
    model.replies = [Fails(429, retry_after=300)]
    options = {
        "Agent": {"prompt": "Hi", "instructions": "Help."},
        "Http": {"url": f"{model.url}/chat/completions", "method": "POST", "json": {}},
    }
    started = operator.start(line(node(name, **options[name], retry={"attempts": 2})))
    operator.until(started, lambda now: now["node_states"]["n1"]["status"] == "waiting")
    assert datetime.fromisoformat(operator.events(started, "node_failed")[0]["data"]["retry_at"]) >= soonest
    assert len(model.requests) == 1


@pytest.mark.parametrize("name", ["LLM", "ClaimValidation"])
def test_a_deployment_that_rejects_a_temperature_is_asked_without_one(operator, model, name):
    refusal = Fails(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    model.default = lambda asked: refusal if "temperature" in asked else '{"label": "SUPPORTED", "evidence": [1]}'
    done = operator.run(line(node("LLM", prompt="Hi", temperature=0) if name == "LLM" else NODES[name]), TEXT)
    assert "rejects a temperature" in note_of(operator, done)
    assert ("response_format" in model.requests[1].json(), len(model.requests)) == (name != "LLM", 2)


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "hm " * 100},
        {"tool_calls": [{"index": 0, "id": "1", "function": {"name": "f", "arguments": "1" * 100}}]},
        {},
    ],
)
def test_an_endless_stream_is_capped_whatever_it_holds(operator, model, monkeypatch, delta):
    monkeypatch.setattr("qadra.llm.streaming.MAX_REPLY_CHARACTERS", 1_000)
    monkeypatch.setattr("qadra.llm.transport.MAX_BYTES", 10**12 if delta else 10_000)
    model.replies = [stream(repeat(chunk(**delta)))]
    assert operator.run(line(ASK))["error_code"] == "rail_state_bytes"


def test_a_prompt_that_ollama_has_cut_gets_a_note(operator, model):
    usage = {"prompt_tokens": 4_096, "completion_tokens": 1, "total_tokens": 4_097}
    counted = sse(
        {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [], "usage": usage}
    )
    model.default = lambda asked: stream([chunk("stop", content="Hello"), counted, sse("[DONE]")])
    flow = operator.save(line(node("LLM", prompt="{{ text }}", model="ollama:small")))
    assert note_of(operator, operator.run(flow, {"text": "word " * 4_000})) is None
    assert "OLLAMA_CONTEXT_LENGTH" in note_of(operator, operator.run(flow, {"text": "word " * 10_000}))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(b"<html><h1>Bad Gateway</h1></html>", 502), "answered 502; try again later"),
        (Reply([{"error": {"code": 400, "message": "Bad model."}}], 400), "answered 400: Bad model"),
        (
            Reply({"detail": "Not Found"}, 404),
            "answered 404: Not Found; an admin should check the model's name and its URL",
        ),
        (stream([chunk(content="Hel"), sse({"error": {"message": "The engine died."}})]), "The engine died"),
    ],
)
def test_an_error_is_a_sentence_whatever_the_server_sends(operator, model, reply, said):
    model.replies = [reply]
    error = operator.run(line(ASK))["error"]
    assert said in error
    assert not set("{<") & set(error)


@pytest.fixture
def spare(admin, server):
    """The fallback's server, with `server` as the default's."""
    with ModelServer() as running:
        connect(admin, server.url)
        connect(admin, running.url, "spare")
        admin.call("PUT", "/models", {"default": "own:small", "fallback": "spare:small"})
        yield running


def test_the_fallback_answers_for_the_default_model_alone_and_never_after_text_has_streamed(admin, server, spare):
    server.replies = [Fails(529), Fails(500), Ends("The first half", None), Fails(400), Fails(500, "Down.")]
    done = admin.run(flow := admin.save(line(ASK)))
    assert note_of(admin, done).startswith("the fallback spare:small answered, as the model own:small answered 529")
    for failing in line(node("LLM", prompt="Hi", model="own:small")), flow, flow:
        assert admin.run(failing)["status"] == "failed"
    assert len(spare.requests) == 1
    spare.replies = [Fails(401, "Who?")]
    error = admin.run(flow)["error"]
    assert "own:small answered 500: Down" in error
    assert "spare:small answered 401: Who?" in error


def test_a_busy_default_is_tried_again_although_the_fallback_rejects_the_request(admin, server, spare, no_backoff):
    server.replies, spare.replies = [Fails(429), "At last."], [Fails(400, "Too long.")]
    assert admin.run(line(ASK))["output"]["n1"] == "At last."
    server.replies, spare.replies = [Fails(429, retry_after=300)], [Fails(400, "Too long.")]
    failed = admin.run(line(ASK))
    assert (failed["error_code"], "300 s" in failed["error"], "Too long" in failed["error"]) == (
        "model_busy",
        True,
        True,
    )


def test_the_fallback_answers_for_a_silent_default_and_an_agents_trace_says_so(admin, server, spare, monkeypatch):
    monkeypatch.setattr("qadra.llm.attempts.SECONDS_TO_BEGIN", 0.2)
    is_over = Event()
    server.default, spare.replies = lambda asked: is_over.wait(60) and "Late.", ["In time."]
    reply = admin.post(f"/conversations/{admin.post('/conversations', {})['id']}/messages", {"content": "Hi"})
    is_over.set()
    assert reply["content"] == "In time."
    assert [step["note"] for step in reply["run"]["trace"]] == [
        "the fallback spare:small answered, as the model own:small sent nothing for 0.2 s"
    ]


def test_a_default_that_has_begun_may_take_longer_than_a_silent_one(admin, server, spare, monkeypatch):
    def slow_frames():
        yield sse({"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}], **CHUNK})
        time.sleep(2.5)
        yield sse({"choices": [{"index": 0, "delta": {"content": "Slow."}, "finish_reason": "stop"}], **CHUNK})

    admin.run(flow := admin.save(line(ASK)))  # which loads the client
    monkeypatch.setattr("qadra.llm.attempts.SECONDS_TO_BEGIN", 2)
    server.replies = [Reply(slow_frames(), headers={"Content-Type": "text/event-stream"})]
    assert (admin.run(flow)["output"]["n1"], spare.requests) == ("Slow.", [])


def test_extract_reads_past_trailing_commas_and_gives_a_field_without_a_type_as_text(operator, model):
    model.replies = ['Here: {"order": 1042, "tags": ["a, ]", "b",], "count": 2,\n}']
    fields = [{"name": "order"}, {"name": "tags", "type": "array"}, "count"]
    done = operator.run(line(node("Extract", input_key="text", output_variables=fields)), TEXT)
    assert done["output"] == {**TEXT, "order": "1042", "tags": ["a, ]", "b"], "count": 2}
    asked = model.requests[0].json()["response_format"]["json_schema"]["schema"]["properties"]
    assert asked["order"] == {"anyOf": [{"type": "string"}, {"type": "null"}]}


@pytest.mark.parametrize("kind", ["LLM", "Agent"])
def test_a_schema_that_takes_for_ever_to_check_fails_its_step(operator, model, monkeypatch, kind):
    monkeypatch.setattr("qadra.core.json_schema.MAX_SECONDS", 1)
    model.replies = ["{}"]
    options = {"instructions": "Help."} if kind == "Agent" else {}
    done = operator.run(line(node(kind, prompt="Hi", output_schema=doubling("allOf", {}), **options)))
    assert "checking against the schema went past the limit of 1 s of processor time" in done["error"]


def test_json_that_is_broken_in_another_way_is_still_no_value():
    assert list(replies.json_values('{"a": {"b": 1}, "c": ,}')) == []


def test_alternatives_behind_references_become_a_tools_own_properties():
    pets = {
        name: {
            "properties": {"kind": {"const": name}, f"{name}_name": {"type": "string"}},
            "required": ["kind", f"{name}_name"],
        }
        for name in ("cat", "dog")
    }
    pets["cat"]["$ref"] = "#/$defs/cat"
    fitted = schemas.for_tool({"oneOf": [{"$ref": "#/$defs/cat"}, {"$ref": "#/$defs/dog"}], "$defs": pets})
    assert (fitted["type"], fitted["required"], list(fitted["properties"])) == (
        "object",
        ["kind"],
        ["kind", "cat_name", "dog_name"],
    )
    assert fitted["properties"]["kind"] == {"anyOf": [{"const": "cat"}, {"const": "dog"}]}
