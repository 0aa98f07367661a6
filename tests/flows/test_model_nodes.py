import pytest

from flows.services import catalog
from tests.graphs import graph, line, node, visits
from tests.standins.base import Reply

ONE_CALL = {
    "input_tokens": 11,
    "output_tokens": 7,
    "total_tokens": 18,
    "cost_usd": None,
    "known_cost_usd": 0,
    "unpriced_calls": 1,
}


def counted(usage):
    return {name: usage[name] for name in ONE_CALL}


@pytest.mark.parametrize("name", ["openai-chat:small", "ollama:small", "anthropic:small"])
def test_each_provider_gives_its_reply_and_its_tokens(operator, model, name):
    earlier = [{"role": "user", "content": "Earlier"}, {"role": "assistant", "content": "Yes"}]
    done = operator.run(
        line(node("LLM", prompt="Hi {{ who }}", system="Be brief", messages=earlier, model=name)), {"who": "Ann"}
    )
    assert done["output"]["n1"] == "A reply from the model."
    assert counted(done["usage"]) == counted(done["node_states"]["n1"]["usage"]) == ONE_CALL
    assert all(text in model.requests[0].body.decode() for text in ("Hi Ann", "Be brief", "Earlier"))


def test_childrens_tokens_count_on_their_parent_and_against_the_rail(operator, model, rails):
    flow = operator.save(
        line(node("Map", items=[1, 2, 3], flow=line(node("LLM", prompt="Hi")), on_item_error="continue"))
    )
    assert operator.run(flow)["usage"]["total_tokens"] == 54
    rails(tokens=40)
    assert operator.run(flow)["error_code"] == "rail_tokens"


def test_with_no_model_the_node_says_what_to_set(operator):
    assert "set QADRA_MODEL" in operator.run(line(node("LLM", prompt="Hi")))["error"]


def test_a_reply_is_checked_against_the_output_schema(operator, model):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model.replies = ['{"n": "many"}', '```json\n{"n": 3}\n```']
    done = operator.run(
        line(node("LLM", prompt="Hi", output_schema=schema, retry={"attempts": 2, "backoff_seconds": 0}))
    )
    assert done["output"]["n1"] == {"n": 3}
    assert "does not fit" in operator.events(done, "node_failed")[0]["data"]["error"]


def extract(api):
    variables = ["city", {"name": "days", "type": "integer"}]
    return api.run(line(node("Extract", input_key="text", output_variables=variables)), {"text": "…"})


@pytest.mark.parametrize(
    "reply",
    [
        '{"city": "Oslo", "days": "3"}',
        '<think>perhaps {"city": "Rome"}</think>{"city": "Oslo", "days": 3}',
        'Sure:\n```json\n{"city": "Oslo", "days": 3}\n```\nAnything else?',
        'I found [1] this {"city": "Oslo", "days": 3, "more": 1} in it.',
    ],
)
def test_extract_finds_the_json_in_a_reply(operator, model, reply):
    model.replies = [reply]
    assert extract(operator)["output"] == {"text": "…", "city": "Oslo", "days": 3}


def test_extract_sets_nulls_and_says_so_when_the_reply_holds_no_json(operator, model):
    done = extract(operator)
    assert (done["output"]["city"], done["output"]["days"]) == (None, None)
    assert "no JSON" in operator.events(done, "node_completed")[1]["data"]["note"]


def test_extracts_options_can_come_from_state(operator, model):
    model.replies = ['{"team": "Sales", "size": 3}']
    wanted = [{"name": "team", "options": ["{{ teams }}"]}, "size"]
    done = operator.run(
        line(node("Extract", input_key="teams", output_variables=wanted)), {"teams": ["sales", "legal"]}
    )
    assert (done["output"]["team"], done["output"]["size"]) == ("sales", 3)


def test_extract_asks_for_described_rows_and_converts_them(operator, model):
    model.replies = ['{"lines": [{"amount": "2.5", "note": null}]}']
    columns = [{"name": "amount", "type": "number"}, {"name": "note", "default": ""}]
    wanted = [{"name": "lines", "type": "array", "items": {"fields": columns}}]
    done = operator.run(line(node("Extract", input_key="text", output_variables=wanted)), {"text": "…"})
    assert done["output"]["lines"] == [{"amount": 2.5, "note": ""}]
    assert '"required":["amount","note"]' in str(model.requests[0])


def test_a_failed_call_is_a_failure_and_not_a_null(operator, model):
    model.replies = [Reply({"error": {"message": "overloaded"}}, status=503)]
    assert "503" in extract(operator)["error"]
    assert len(model.requests) == 1


def test_extract_works_with_a_server_that_refuses_a_schema(operator, model):
    model.default = lambda asked: Reply({"error": {}}, 400) if "response_format" in asked else '{"city": "Oslo"}'
    assert extract(operator)["output"]["city"] == "Oslo"


@pytest.mark.parametrize(
    ("reply", "handle"),
    [('{"route": "bug"}', "bug"), ("That is Billing.", "billing"), ("bug or billing", "default"), ("debug", "default")],
)
def test_a_router_takes_the_one_route_that_the_reply_names(operator, model, reply, handle):
    model.replies = [reply]
    router = node("Router", input_key="text", routes=[{"handle": "billing"}, {"handle": "bug"}])
    done = operator.run(
        graph("start>r:billing>billing>end r:bug>bug>end r:default>default>end", r=router), {"text": "…"}
    )
    assert (done["output"]["r"], visits(done)[handle]) == (handle, 1)


def example(api, name):
    return api.post("/flows", next(each for each in catalog.examples() if each.name == name).as_json())


def test_the_triage_example_asks_a_person_when_no_route_fits(operator, model):
    model.default = lambda asked: "unsure" if "route" in str(asked) else '{"summary": "Twice", "urgency": "High"}'
    done = operator.answer(operator.run(example(operator, "ticket-triage")), {"team": "billing"})
    assert done["output"] == {"team": "billing", "urgency": "high", "summary": "Twice", "order_number": None}


def test_the_draft_example_revises_until_it_is_accepted(operator, model):
    model.replies = ["First", "Second"]
    again = operator.answer(
        operator.run(example(operator, "draft-review-revise")), {"accepted": False, "feedback": "Shorter"}
    )
    assert operator.answer(again, {"accepted": True})["output"] == {"text": "Second"}
    assert "Shorter" in model.requests[1].body.decode()
