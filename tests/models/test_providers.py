"""Each provider through its official client, against a stand-in of its protocol."""

import base64
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command

from qadra import connections
from tests.graphs import line, node
from tests.knowledge.uploads import upload
from tests.models.conftest import KEY, connect, note_of
from tests.standins import protocols
from tests.standins.mcp_server import TOKEN, Tracker
from tests.standins.model import Ends, Fails

pytestmark = pytest.mark.usefixtures("installations_secrets")


@dataclass
class Case:
    provider: str
    model: str
    given: str
    """The path of the connection's URL."""
    path: str
    key_header: str = "Authorization"


CLAUDE_ON_BEDROCK = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
CASES = {
    "openai": Case("openai", "gpt-4o", "/v1", "/v1/responses"),
    "openai-chat": Case("openai-chat", "gpt-4o", "/v1/chat/completions", "/v1/chat/completions"),
    "anthropic": Case("anthropic", "claude-sonnet-5-5", "/v1/", "/v1/messages", "X-Api-Key"),
    "azure": Case("azure", "gpt-4o", "", "/openai/v1/chat/completions", "Api-Key"),
    "azure, dated": Case(
        "azure", "gpt-4o", "/?api-version=2024-10-21", "/openai/deployments/gpt-4o/chat/completions", "Api-Key"
    ),
    "google": Case(
        "google", "gemini-3.5-flash", "", "/v1beta/models/gemini-3.5-flash:streamGenerateContent", "X-Goog-Api-Key"
    ),
    "bedrock": Case(
        "bedrock", CLAUDE_ON_BEDROCK, "", f"/model/{CLAUDE_ON_BEDROCK.replace(':', '%3A')}/converse-stream"
    ),
    "openrouter": Case("openrouter", "openai/gpt-4o", "/api/v1", "/api/v1/chat/completions"),
    "vllm": Case("vllm", "Qwen/Qwen3-8B", "", "/v1/chat/completions"),
    "ollama": Case("ollama", "llama3.2:3b", "", "/v1/chat/completions"),
}
ASK = node("LLM", prompt="Hi", system="Be brief")
OF_THE_INSTALLATION = "installation-secret"


@pytest.fixture
def installations_secrets(monkeypatch):
    """Each variable from which a provider's client would take a secret."""
    keys = (
        "OPENAI_API",
        "OPENAI_ADMIN",
        "ANTHROPIC_API",
        "AZURE_OPENAI_API",
        "GOOGLE_API",
        "OPENROUTER_API",
        "OLLAMA_API",
        "VLLM_API",
    )
    others = (
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "ANTHROPIC_AUTH_TOKEN",
        "AZURE_OPENAI_AD_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    )
    aws = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    for name in (*(f"{key}_KEY" for key in keys), *others, *aws):
        monkeypatch.setenv(name, OF_THE_INSTALLATION)
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gateway: {OF_THE_INSTALLATION}")


@pytest.fixture(params=CASES)
def case(request, admin, server):
    case = CASES[request.param]
    connect(admin, server.url + case.given, provider=case.provider, models=[case.model])
    return case


def last_sent(server):
    """The protocol and the JSON of the latest request."""
    return protocols.of(server.requests[-1].path), server.requests[-1].json()


def test_text_and_tokens_come_back_and_only_the_connections_own_key_is_sent(admin, server, case):
    done = admin.run(line(ASK))
    assert (done["error"], done["output"]) == (None, {"n1": "A reply from the model."})
    assert (done["usage"]["input_tokens"], done["usage"]["output_tokens"]) == (11, 7)
    [request] = server.requests
    assert (request.path, request.headers[case.key_header].removeprefix("Bearer ")) == (case.path, KEY)
    assert request.query.get("api-version") == (["2024-10-21"] if "?" in case.given else None)
    assert b"Be brief" in request.body
    if case.provider == "openai":
        assert request.json()["store"] is False

    connect(admin, server.url + case.given, "keyless", provider=case.provider, key="")
    assert admin.run(line(node("LLM", prompt="Hi", model=f"keyless:{case.model}")))["status"] == "completed"
    assert case.key_header not in server.requests[1].headers
    assert not any(OF_THE_INSTALLATION in f"{each.headers}{each.query}" for each in server.requests)


def test_a_pdf_is_sent_or_else_refused_with_what_to_do(admin, server, case):
    content = b"%PDF-1.7 a scan"
    flow = line(node("LLM", prompt="Hi", files="{{ scans }}"))
    done = admin.run(flow, {"scans": [upload(admin, "scan.pdf", content)]})
    if case.provider in ("azure", "vllm", "ollama"):
        assert (done["error_code"], server.requests) == ("pdf_unsupported", [])
        assert "read it with ReadDocument" in done["error"]
    else:
        assert done["error"] is None
        assert base64.b64encode(content) in server.requests[0].body


def test_a_private_address_of_a_tenants_connection_is_refused_at_the_call(admin, server, case, settings):
    settings.QADRA_HTTP_ALLOW = []
    assert "only the system administrator can add a connection for it" in admin.run(line(ASK))["error"]
    assert not server.requests


def test_a_reply_that_is_not_whole_fails_with_its_cause(admin, server, case):
    flow = admin.save(line(ASK))
    stopped = {"reply_refused", "reply_filtered"}  # providers do not all tell the two apart
    for reason, codes in {
        "length": {"reply_cut"},
        "filter": stopped,
        "refusal": stopped,
        None: {"reply_incomplete"},
    }.items():
        server.replies = [Ends("The first half", reason)]
        assert (failed := admin.run(flow))["error_code"] in codes, (reason, failed["error"])
    server.replies = [Ends("The first half", "length")]
    done = admin.run(line(node("LLM", prompt="Hi", max_tokens=3)))
    assert (done["output"]["n1"], note_of(admin, done)) == (
        "The first half",
        "the reply was cut at its token limit; max_tokens is 3",
    )


def test_an_error_is_in_words_without_the_key_and_a_retry_waits_as_told(admin, server, case):
    server.replies = [Fails(401, f"The key {KEY} is wrong.")]
    said = "answered 401: The key [redacted] is wrong; an admin should check its key"
    assert admin.run(line(ASK))["error"] == f'node "n1": the model own:{case.model} {said}'

    server.replies, soonest = [Fails(429, "Slow down.", retry_after=20)], datetime.now(UTC) + timedelta(seconds=20)
    started = admin.start(line(node("LLM", prompt="Hi", retry={"attempts": 2})))
    admin.until(started, lambda now: now["node_states"]["n1"]["status"] == "waiting")
    [failed] = admin.events(started, "node_failed")
    assert datetime.fromisoformat(failed["data"]["retry_at"]) >= soonest
    assert len(server.requests) == 2


def test_structured_output_is_asked_for_in_a_form_that_can_hold_the_data(admin, server, case):
    def extract(values, types):
        server.replies = [json.dumps(values)]
        fields = [{"name": name, "type": kind} for name, kind in zip(values, types, strict=True)]
        done = admin.run(line(node("Extract", input_key="text", output_variables=fields)), {"text": "…"})
        assert (done["error"], done["output"]) == (None, {"text": "…", **values})
        protocol, asked = last_sent(server)
        return protocol.output_schema(asked) or {}

    assert list(extract({"city": "Oslo", "days": 3}, ["string", "integer"])["properties"]) == ["city", "days"]
    extract({f"field_{number}": "x" for number in range(17)}, ["string"] * 17)
    held_to = extract({"lines": [{"sku": "A"}], "address": {"city": "Oslo"}}, ["array", "object"])
    assert all(
        part.get("properties") or part["additionalProperties"]
        for part in protocols.parts_of(held_to)
        if part.get("type") == "object"
    )
    assert len(server.requests) == 3


def test_a_tool_with_alternatives_at_its_root_and_an_open_map_is_called(admin, server, case):
    either = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "email")]
    schema = {"type": "object", "properties": {"filters": {"type": "object"}}, "anyOf": either}
    with Tracker() as tracker:
        tracker.server.add_tool(lambda id="", email="", filters=None: f"found {id} in {filters}", name="find")
        tracker.server._tool_manager.get_tool("find").parameters = schema
        connections.save(admin.tenant, "crm", tracker.url, kind="mcp", headers={"Authorization": f"Bearer {TOKEN}"})
        call_command("tool", "set", "crm__find", "--approval", "never")
        server.replies = [[("crm__find", {"id": "7", "filters": {"city": "Oslo"}})], "Found."]
        done = admin.run(line(node("Agent", prompt="Find 7", tools=["crm__find"])))
    assert (done["error"], done["output"]["n1"]["answer"], done["usage"]["total_tokens"]) == (None, "Found.", 36)
    protocol, asked = last_sent(server)
    [offered] = protocol.tool_schemas(asked)
    assert list(offered["properties"]) == ["filters", "id", "email"]
    assert offered["properties"]["filters"]["additionalProperties"] is True
    assert "found 7 in {'city': 'Oslo'}" in json.dumps(asked)


def test_bedrock_signs_with_an_access_key_for_the_region_that_is_given(admin, server):
    connect(
        admin,
        f"{server.url}?region=eu-west-1",
        provider="bedrock",
        key="AKIAEXAMPLE:secret-part",
        models=[CLAUDE_ON_BEDROCK],
    )
    assert admin.run(line(ASK))["status"] == "completed"
    headers = server.requests[0].headers
    assert re.match(r"AWS4-HMAC-SHA256 Credential=AKIAEXAMPLE/\d+/eu-west-1/bedrock/", headers["Authorization"])
    assert OF_THE_INSTALLATION not in str(headers)
