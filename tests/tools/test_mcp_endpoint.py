"""`/mcp`, with the official client against a real `qadra serve`."""

import asyncio
import json

import httpx
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.graphs import asks, graph, line, node
from tests.installation import Installation

DOUBLE = graph(
    "start>end",
    start=node("Start", inputs=[{"name": "n", "type": "integer", "description": "What to double"}]),
    end=node("End", output={"twice": "{{ n * 2 }}"}),
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Installation.embedded(tmp_path_factory.mktemp("mcp")) as installation:
        installation.serve()
        installation.user, operator = installation.member("uma", "user"), installation.member("olive", "operator")
        operator.save(DOUBLE, name="double_it", description="Doubles a number.")
        operator.save(line(asks(prompt="Sure about {{ user_message }}?"), output={"sure": True}), name="Ask first")
        operator.save(graph("start>fail", fail=node("Fail", message="no luck")), name="fails")
        for name, hidden in {
            "off": {"is_active": False},
            "plain": {"is_tool": False},
            "hr": {"run_roles": ["hr"]},
        }.items():
            operator.save(DOUBLE, name=name, **hidden)
        installation.alike = operator.save(DOUBLE, name="double it")
        yield installation


def as_client(member, use, **options):
    async def session():
        async with (
            httpx2.AsyncClient(headers=member.headers, timeout=60) as http,
            Client(streamable_http_client(f"{member.base_url}/mcp", http_client=http), **options) as client,
        ):
            try:
                return await use(client)
            except MCPError as error:
                return error

    return asyncio.run(session())


def test_a_tool_s_schema_describes_the_items_of_its_lists(site):
    member = site.member("ines", "operator", tenant="lists")
    columns = ["sku", {"name": "sizes", "type": "array", "items": {"type": "number"}, "required": False}]
    inputs = [{"name": "lines", "type": "array", "items": {"fields": columns}}]
    member.save(graph("start>end", start=node("Start", inputs=inputs)))
    [tool] = as_client(member, lambda client: client.list_tools()).tools
    assert tool.input_schema["properties"]["lines"]["items"] == {
        "type": "object",
        "properties": {"sku": {"type": "string"}, "sizes": {"type": "array", "items": {"type": "number"}}},
        "required": ["sku"],
    }


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_and_runs_a_flow(site, mode):
    tools = {tool.name: tool for tool in as_client(site.user, lambda client: client.list_tools(), mode=mode).tools}
    assert set(tools) == {"Ask_first", "double_it", f"double_it_{site.alike['id'][:8]}", "fails"}
    assert tools["double_it"].input_schema["properties"] == {"n": {"type": "integer", "description": "What to double"}}
    assert list(tools["Ask_first"].input_schema["properties"]) == ["user_message"]
    result = as_client(site.user, lambda client: client.call_tool("double_it", {"n": 21}), mode=mode)
    assert (result.is_error, result.structured_content["output"]) == (False, {"twice": 42})
    assert site.user.get(f"/flows/executions/{result.structured_content['execution_id']}")["triggered_by"] == "uma"


def test_a_flow_that_pauses_gives_its_id_and_a_link_and_can_be_read_later(site):
    paused = as_client(
        site.user, lambda client: client.call_tool("Ask_first", {"user_message": "tea"})
    ).structured_content
    assert (paused["status"], paused["waits_for_a_person"]) == ("paused", ["Sure about tea?"])
    assert paused["link"] == f"{site.url}/executions/{paused['execution_id']}/"
    site.user.answer({"id": paused["execution_id"]})

    def read(client):
        return client.read_resource(f"qadra://executions/{paused['execution_id']}")

    assert json.loads(as_client(site.user, read).contents[0].text)["output"] == {"sure": True}
    assert as_client(site.member("otto", tenant="elsewhere"), read).message == "there is no such execution"


def test_bad_input_a_failure_and_a_flow_that_is_not_offered_are_errors(site):
    for name, arguments, cause in (("double_it", {"n": "many"}, '"n"'), ("fails", {}, "no luck")):
        result = as_client(site.user, lambda client: client.call_tool(name, arguments))  # noqa: B023
        assert (result.is_error, cause in result.content[0].text) == (True, True)
    assert 'no tool "hr"' in as_client(site.user, lambda client: client.call_tool("hr", {"n": 1})).message


def test_it_takes_only_a_bearer_token_and_sound_requests(site):
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        assert httpx.post(f"{site.url}/mcp", json={}, headers=headers).status_code == 401
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for body, status in ((b"{", 400), (b"[" * 100_000, 400), (b" " * 5_000_000, 413)):
        assert site.user.http.post("/mcp/", content=body, headers=headers).status_code == status
    assert site.user.http.get("/mcp").status_code == 405
