import pytest

from flows.services import catalog
from tests.agents.conftest import by_step, document, step_of
from tests.agents.test_conversations import say, talk


@pytest.fixture
def handbook(operator, model):
    document(operator, "Parental leave", "Parental leave lasts 16 weeks. Your line manager signs it off.")
    document(operator, "Parking", "Bicycles are parked in the basement.")
    model.default = by_step(answer="So it says [1].")


@pytest.mark.parametrize("agent", ["knowledge", "supervisor"])
def test_a_follow_up_is_searched_with_its_conversation_and_a_new_topic_is_still_found(operator, handbook, model, agent):
    conversation = talk(operator, agent=agent)
    questions = ["How long is parental leave?", "And who approves it?", "Why?", "Where do bicycles go?"]
    cited = [[each["title"] for each in say(operator, conversation, text)["run"]["sources"]] for text in questions]
    assert cited == [["Parental leave"]] * 3 + [["Parking"]]
    assert [step_of(request.json()) for request in model.requests].count("answer") == len(questions)


def test_the_chat_example_passes_its_test_and_takes_follow_ups(operator, handbook):
    flow = operator.post("/flows", next(each for each in catalog.examples() if each.name == "knowledge-chat").as_json())
    assert operator.post(f"/flows/{flow['id']}/test")["passed"]
    say(operator, conversation := talk(operator, flow_id=flow["id"]), "How long is parental leave?")
    [execution] = say(operator, conversation, "And who approves it?")["executions"]
    assert [source["title"] for source in execution["output"]["sources"]] == ["Parental leave"]


def test_a_follow_up_finds_nothing_that_its_asker_may_not_read(member, user, model):
    document(member("tess", "operator", "finance"), "Pay", "The salary of a keeper is 41,000.", roles=["finance"])
    say(user, conversation := talk(user, agent="knowledge"), "What is the salary?")
    assert (say(user, conversation, "Are you sure?")["run"]["sources"], model.requests) == ([], [])
