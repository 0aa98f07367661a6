"""A flow's questions in a chat: answering them by a message, and reading them afterwards."""

from flows.models import Question
from tests.agents.chats import page_of, texts
from tests.agents.conftest import decide, document, refund, streamed, told
from tests.agents.test_conversations import ASKING, say, talk
from tests.graphs import asks, graph, line, node


def waiting(operator, api, flow_data):
    """Returns a conversation whose pinned flow waits, and the id of the question."""
    reply = say(api, conversation := talk(api, flow_id=operator.save(flow_data)["id"]))
    return conversation, reply["executions"][0]["waiting"][0]["wait_id"]


def test_a_message_answers_the_question_and_both_stay_in_the_reply(operator, user):
    conversation, wait_id = waiting(operator, user, ASKING)
    assert page_of(user, conversation).page.select_one("[data-takes-message]")["data-question"] == wait_id
    events = streamed(user, f"{conversation}/messages", {"content": "<b>Red</b>", "wait_id": wait_id})
    assert "node_waiting" not in [each["event"] for each in events]
    [_, reply] = user.get(conversation)["messages"]
    assert (reply, reply["content"]) == (events[-1]["data"], "<b>Red</b> it is")
    [closed] = reply["executions"][0]["closed_questions"]
    assert (closed["answer"], closed["answered_by"]) == ({"colour": "<b>Red</b>"}, "uma")
    assert texts(page_of(user, conversation), ".prompt, .ask-record :is(strong, dl)") == [
        "Which colour?",
        "Answered by you",
        "Colour <b>Red</b>",
    ]
    assert say(user, conversation, "Blue", wait_id=wait_id, expect=409)["code"] == "not_waiting"


def test_a_message_must_be_a_whole_value_of_the_one_field_that_is_needed(operator, user):
    fields = [
        {"name": "go", "type": "boolean"},
        {"name": "size", "options": ["S", "M"]},
        {"name": "n", "type": "number"},
    ]
    questions = [asks(field, {"name": "remark", "default": ""}) for field in fields]
    flow = line(*questions, asks("one", "two"))
    conversation, wait_id = waiting(operator, user, flow)
    for wrong, right in [("yes, but wait", "Yes."), ("XL", "m"), ("a few", "2.5")]:
        assert say(user, conversation, wrong, wait_id=wait_id, expect=400)["code"] == "invalid_input"
        [execution] = say(user, conversation, right, wait_id=wait_id)["executions"]
        wait_id = execution["waiting"][0]["wait_id"]
    assert [next(iter(each["answer"].values())) for each in execution["closed_questions"]] == [True, "M", 2.5]
    assert say(user, conversation, "1, 2", wait_id=wait_id, expect=409)["code"] == "needs_form"


def test_a_message_is_never_a_sign_off_and_the_decision_shows_afterwards(admin, approver):
    for_a_role = line(asks({"name": "approved", "type": "boolean"}, role="approver"))
    for flow in (for_a_role, graph("start>sign:approved>end", sign=node("Approval", message="Pay it?"))):
        conversation, wait_id = waiting(admin, admin, flow)
        assert not texts(page_of(admin, conversation), "[data-takes-message]")
        assert say(admin, conversation, "yes", wait_id=wait_id, expect=409)["code"] == "needs_form"
    decide(approver, wait_id, comment="Fine")
    assert texts(page_of(admin, conversation), ".closed :is(.prompt, strong, blockquote)") == [
        "Pay it?",
        "april",
        "Fine",
    ]


def test_a_message_answers_only_a_question_of_its_own_conversation(operator, user):
    (mine, _), (_, theirs) = waiting(operator, operator, ASKING), waiting(operator, user, ASKING)
    say(operator, mine, "Red", wait_id=theirs, expect=404)
    say(user, talk(user), "Red", wait_id=theirs, expect=400)


def test_a_message_can_refuse_to_start_a_second_execution_beside_an_unfinished_one(operator, user):
    conversation, _ = waiting(operator, user, ASKING)
    assert say(user, conversation, "Red", if_unfinished="refuse", expect=409)["code"] == "flow_unfinished"
    [_, reply] = user.get(conversation)["messages"]
    user.post(f"{conversation}/messages/{reply['id']}/cancel")
    assert texts(page_of(user, conversation), ".ask-record") == ["The execution was cancelled before anyone answered."]
    say(user, conversation, if_unfinished="refuse")
    assert say(user, conversation)["status"] == "paused"


def test_the_assistant_is_told_that_a_flow_waits(operator, model):
    operator.save(ASKING, name="paint")
    model.replies = [[("paint", {})], "It needs a colour."]
    say(operator, conversation := talk(operator))
    say(operator, conversation, "Red")
    assert 'The flow "paint" waits for its question' in told(model)


def test_an_answered_question_is_withheld_with_its_execution(member, operator, settings):
    document(member("tess", "operator", "finance"), "Pay", "The salary of a keeper is 41,000.", roles=["finance"])
    flow = line(node("KnowledgeLookup", query="salary"), asks("why", prompt="{{ n1.chunks[0].text }}"), output={"a": 1})
    conversation, wait_id = waiting(operator, clerk := member("cleo", "user", "finance"), flow)
    assert "41,000" in str(say(clerk, conversation, "41,000 is fair", wait_id=wait_id))
    clerk.user.memberships.update(roles=["user"])
    assert "41,000" not in f"{clerk.get(conversation)} {page_of(clerk, conversation).words}"


def test_a_question_that_nobody_answers_is_drawn_once_by_its_prompt(operator, own, ledger, model):
    own("refund")
    model.replies = [[refund(7)]]
    say(operator, of_an_agent := talk(operator, agent="helper"))
    of_a_flow, _ = waiting(operator, operator, ASKING)
    Question.objects.update(kind="budget", prompt="The budget is spent.")
    for conversation in (of_an_agent, of_a_flow):
        assert texts(page_of(operator, conversation), ".question, .working, .reply > .aside") == [
            "The budget is spent."
        ]
