from threading import Event

import pytest

from tests.agents.conftest import BROKEN, COUNT, offered, streamed, told
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit
from tests.services import eventually

AMOUNT = {"name": "amount", "type": "number", "description": "In euros."}
DOUBLE = graph(
    "start>end",
    start=node("Start", inputs=[AMOUNT, {"name": "unit", "options": ["a", "b"], "default": "a"}]),
    end=node("End", output={"twice": "{{ amount * 2 }}"}),
)
ECHO = line(output={"answer": "{{ history | length }}: {{ user_message }}"})
ASKING = line(asks("colour", prompt="Which colour?"), output={"answer": "{{ colour }} it is"})


def talk(api, **pinned):
    return f"/conversations/{api.post('/conversations', pinned, expect=201)['id']}"


def say(api, conversation, content="Hello", *, expect=201, **more):
    return api.post(f"{conversation}/messages", {"content": content, **more}, expect=expect)


def test_the_assistant_streams_its_reply_and_remembers(user, model):
    model.replies = ["Hello there, Uma."]
    events = streamed(user, f"{(conversation := talk(user))}/messages", {"content": "I am Uma."})
    assert [each["data"]["text"] for each in events if each["event"] == "token"] == ["Hello ", "there, ", "Uma."]
    assert (events[0]["event"], events[-1]["event"]) == ("message_started", "done")
    assert events[-1]["data"]["content"] == "Hello there, Uma."
    say(user, conversation, "Who am I?")
    assert told(model).endswith("I am Uma.\nHello there, Uma.\nWho am I?")
    whole = user.get(conversation)
    assert (whole["title"], [each["role"] for each in whole["messages"]]) == ("I am Uma.", ["user", "assistant"] * 2)
    assert user.get(f"{conversation}/messages")["results"] == whole["messages"][::-1]


def test_its_tools_are_the_flows_that_this_member_may_run(operator, user, model):
    operator.save(DOUBLE, name="Double it", description="Doubles an amount.")
    for name in ("報告", "請求"):
        operator.save(ECHO, name=name)
    for options in ({"run_roles": ["finance"]}, {"is_tool": False}, {"is_active": False}):
        operator.save(ECHO, **options)
    operator.save(graph("lonely"))
    say(user, talk(user))
    assert list(offered(model)) == ["double-it", "flow", "flow_2"]
    schema = offered(model)["double-it"]["parameters"]
    assert (schema["required"], schema["properties"]["amount"]) == (
        ["amount"],
        {"type": "number", "description": "In euros."},
    )
    assert schema["properties"]["unit"]["enum"] == ["a", "b"]


def test_a_message_starts_a_flow_with_the_conversation_and_its_progress_is_streamed(operator, user, model):
    operator.save(DOUBLE, name="double")
    model.replies = ["Hi.", [("double", {"amount": "lots"})], [("double", {"amount": 21, "user_message": "x"})], "42."]
    say(user, conversation := talk(user))
    events = streamed(user, f"{conversation}/messages", {"content": "Double 21"})
    [execution] = events[-1]["data"]["executions"]
    assert execution["output"] == {"twice": 42}
    assert [each["data"]["node_id"] for each in events if each["event"] == "node_completed"] == ["start", "end"]
    assert '"amount" must be a number' in told(model)
    assert '"twice":42' in told(model)
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    assert user.read(execution)["input"] == {"amount": 21, "unit": "a", "user_message": "Double 21", "history": history}


def test_a_flows_question_appears_and_the_assistant_later_knows_the_outcome(operator, user, model):
    operator.save(ASKING, name="paint")
    model.replies = [[("paint", {})], "It needs a colour."]
    reply = say(user, conversation := talk(user))
    [execution] = reply["executions"]
    assert (reply["status"], execution["waiting"][0]["prompt"]) == ("completed", "Which colour?")
    user.answer(execution, {"colour": "Red"})
    say(user, conversation, "And?")
    assert "Red it is" in told(model)


def test_a_pinned_flows_answer_is_the_reply_with_no_model_and_outlives_the_flow(operator, user):
    flow = operator.save(ECHO)
    conversation = talk(user, flow_id=flow["id"])
    assert say(user, conversation, "One {{ 1 }}")["content"] == "0: One {{ 1 }}"
    assert streamed(user, f"{conversation}/messages", {"content": "Two"})[-1]["data"]["content"] == "2: Two"
    operator.call("DELETE", f"/flows/{flow['id']}")
    say(user, conversation, expect=404)
    assert user.get(conversation)["messages"][-1]["content"] == "2: Two"


def test_a_pinned_flow_that_pauses_replies_once_it_is_answered(operator, user):
    reply = say(user, conversation := talk(user, flow=operator.save(ASKING)["id"]))
    assert (reply["status"], reply["content"]) == ("paused", "")
    assert "Which colour?" in visit(user).get(f"/chat/{conversation.rpartition('/')[2]}/").words
    user.answer(reply["executions"][0], {"colour": "Red"})
    assert user.get(f"{conversation}/messages/{reply['id']}")["content"] == "Red it is"


def test_a_message_that_a_pinned_flow_refuses_is_not_kept(operator, user):
    conversation = talk(user, flow_id=operator.save(DOUBLE)["id"])
    assert say(user, conversation, expect=400)["details"] == {"amount": "is required"}
    assert user.get(conversation)["messages"] == []
    assert say(user, conversation, input={"amount": 2})["executions"][0]["output"] == {"twice": 4}


def test_an_agent_can_be_asked_directly_and_sees_its_last_query(user, database, model):
    database()
    model.replies = [COUNT, "Three.", COUNT]
    conversation = talk(user, agent="data", connection="zoo")
    assert say(user, conversation, "How many?")["run"]["rows"] == [[3]]
    say(user, conversation, "And cats?")
    assert COUNT in told(model, 2)


def test_one_cannot_be_pinned_to_what_the_member_may_not_use(operator, user, outsider):
    flow = operator.save(ECHO, run_roles=["finance"])
    user.post("/conversations", {"flow_id": flow["id"]}, expect=403)
    outsider.post("/conversations", {"flow_id": flow["id"]}, expect=404)
    user.post("/conversations", {"agent": "ops"}, expect=403)
    user.post("/conversations", {"agent": "data", "flow_id": flow["id"]}, expect=400)


def test_a_conversation_and_what_it_starts_are_its_owners_alone_even_once_deleted(admin, user, own, model):
    own()
    admin.save(line(node("Agent", agent="helper", prompt="{{ user_message }}")), name="relay")
    model.replies = [[("relay", {})], "A rash, you say.", "See a doctor about the rash."]
    [execution] = say(user, conversation := talk(user), "I have a rash")["executions"]
    assert admin.get("/conversations")["results"] == []
    admin.get(conversation, expect=404)
    say(admin, conversation, expect=404)
    assert visit(admin).get(f"/chat/{conversation.rpartition('/')[2]}/").status_code == 404
    user.call("DELETE", conversation, expect=204)
    assert "rash" not in str([admin.get("/runs"), admin.read(execution), admin.events(execution)])
    assert len(admin.get("/runs")["results"]) == 2
    assert "rash" in str(user.read(execution))


def test_a_failed_reply_says_why_and_is_left_out_of_the_history(user, model):
    model.replies = [BROKEN]
    reply = say(user, conversation := talk(user), "First")
    assert (reply["status"], "503" in reply["error"]) == ("failed", True)
    say(user, conversation, "Second")
    assert "First" not in told(model)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_reply_goes_on_without_its_viewer_until_it_is_stopped(user, model, stopped):
    go = Event()
    model.default = lambda asked: go.wait(60) and "Here it is."
    conversation = talk(user)
    user.send("POST", f"{conversation}/messages", {"content": "Hello"}, {"Accept": "text/event-stream"})
    path = f"{conversation}/messages/{user.get(conversation)['messages'][1]['id']}"
    eventually(lambda: model.requests and user.get(path)["run"]["trace"])  # a turn's start is committed after a delay
    if stopped:
        [step] = user.post(f"{path}/cancel")["run"]["trace"]
        assert step["status"] == "cancelled"
        assert step["duration_ms"] > 0
    go.set()
    reply = eventually(lambda: (now := user.get(path))["status"] != "running" and now)
    assert (reply["status"], reply["content"]) == (("cancelled", "") if stopped else ("completed", "Here it is."))
    user.post(f"{path}/cancel", expect=409)


def test_stopping_a_reply_cancels_its_flow(operator, user):
    reply = say(user, conversation := talk(user, flow_id=operator.save(ASKING)["id"]))
    assert user.post(f"{conversation}/messages/{reply['id']}/cancel")["status"] == "cancelled"


def test_a_retry_of_a_conversations_execution_is_private_too(member, operator):
    owner = member("ola", "operator")
    conversation = talk(owner, flow_id=operator.save(line(output={"answer": "{{ unset }}"}))["id"])
    [failed] = say(owner, conversation, "I have a rash")["executions"]
    retried = owner.post(f"/flows/executions/{failed['id']}/retry?wait=60")
    assert "rash" in str(retried)
    assert "rash" not in str(operator.read(retried))


def test_what_a_member_sees_in_their_own_chat_is_never_altered(user, model):
    model.replies = ["SELECT country, count(*) FROM customers WHERE country = 'United Kingdom'", "United Kingdom: 3."]
    reply = say(user, conversation := talk(user, agent="data"), "United Kingdom")
    assert (reply["content"], reply["run"]["rows"]) == ("United Kingdom: 3.", [["United Kingdom", 3]])
    assert "[the question]" not in f"{user.get(conversation)} {visit(user).get(f'/chat/{conversation[15:]}/').words}"
    assert "United Kingdom" not in str(user.get(f"/runs/{reply['run']['id']}"))
