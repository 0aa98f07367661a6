"""A reply that fails keeps its text and can be retried, and nothing is done twice."""

from tests.agents.chats import breaks_after, page_of, texts
from tests.agents.conftest import BROKEN, decide, document, ended, refund, streamed, told
from tests.agents.test_conversations import ECHO, say, talk
from tests.api import at_once
from tests.graphs import line, node


def send(api, conversation, content="Hello"):
    return streamed(api, f"{conversation}/messages", {"content": content})[-1]["data"]


def retry(api, conversation, reply, expect=201):
    return api.post(f"{conversation}/messages/{reply['id']}/retry", expect=expect)


def test_a_failed_reply_keeps_its_text_for_its_owner_alone_and_a_retry_starts_without_it(user, admin, model):
    model.replies = ["Hi.", breaks_after("<think>Hm.</think>About your <b>rash</b>"), "See a doctor."]
    say(user, conversation := talk(user))
    failed = send(user, conversation, "I have a rash")
    assert (failed["status"], failed["content"], failed["partial"]) == ("failed", "", "About your <b>rash</b>")
    page = page_of(user, conversation)
    assert (texts(page, ".written")[-1], texts(page, "[data-retry]")) == ("About your <b>rash</b>", ["Retry"])
    assert "rash" not in str([user.get("/runs"), user.events(failed["run"]), admin.get("/runs")])

    again = streamed(user, f"{conversation}/messages/{failed['id']}/retry", None)[-1]["data"]
    assert (again["content"], again["partial"]) == ("See a doctor.", "")
    assert told(model).endswith("Hello\nHi.\nI have a rash")
    assert not texts(page_of(user, conversation), "[data-retry]")


def test_the_text_of_a_failed_reply_is_withheld_with_its_run(member, model):
    document(member("tess", "operator", "finance"), "Pay", "The salary of a keeper is 41,000.", roles=["finance"])
    model.replies = [breaks_after("It is 41,000")]
    clerk = member("cleo", "user", "finance")
    assert send(clerk, conversation := talk(clerk, agent="knowledge"), "The salary?")["partial"] == "It is 41,000"
    clerk.user.memberships.update(roles=["user"])
    assert "41,000" not in f"{clerk.get(conversation)} {page_of(clerk, conversation).words}"


def test_only_the_latest_reply_is_retried_and_only_once_however_often_it_is_asked(user, model):
    model.replies = [BROKEN, BROKEN]
    older, latest = say(user, conversation := talk(user), "First"), say(user, conversation, "Second")
    assert retry(user, conversation, older, 409)["code"] == "not_latest"
    clicks = at_once(*[lambda: user.send("POST", f"{conversation}/messages/{latest['id']}/retry").status_code] * 2)
    assert sorted(clicks) == [201, 409]
    *_, question, reply = messages = user.get(conversation)["messages"]
    assert (len(messages), question["content"], reply["status"]) == (6, "Second", "completed")
    assert retry(user, conversation, reply, 409)["code"] == "not_failed"


def test_a_reply_that_has_acted_is_not_retried_and_the_next_is_told_of_it(operator, approver, own, ledger, model):
    own("refund")
    model.replies = [[refund(7)], BROKEN]
    reply = say(operator, conversation := talk(operator, agent="helper"), "Refund 7")
    decide(approver, reply["run"]["approvals"][0]["id"])
    assert ended(operator, reply["run"])["status"] == "failed"
    assert retry(operator, conversation, reply, 409)["code"] == "already_acted"
    page = page_of(operator, conversation)
    assert ("This reply has called refund" in page.words, texts(page, "[data-retry]")) == (True, [])
    say(operator, conversation, "Go on")
    assert 'refund with {"entry":7} was made, and its outcome is: succeeded' in told(model)
    assert ledger.entries == [7]


def test_a_reply_that_has_started_a_flow_is_not_retried(operator, model):
    operator.save(ECHO, name="echo")
    model.replies = [[("echo", {})], BROKEN]
    reply = say(operator, conversation := talk(operator))
    assert 'started the flow "echo"' in retry(operator, conversation, reply, 409)["message"]


def test_a_pinned_flow_is_retried_from_its_failed_node_and_stays_private(operator, user, model):
    steps = node("LLM", prompt="{{ user_message }}"), node("LLM", label="Polish", prompt="{{ n1 }}")
    conversation = talk(user, flow_id=operator.save(line(*steps, output={"answer": "{{ n2 }}"}))["id"])
    model.replies = ["A draft.", breaks_after("A fine"), "A fine rash."]
    failed = send(user, conversation, "I have a rash")
    assert failed["partial"] == "A draft.\n\nA fine"
    assert texts(page_of(user, conversation), ".failure")[0].startswith("“Polish” failed: ")
    again = retry(user, conversation, failed)
    assert (again["content"], len(model.requests)) == ("A fine rash.", 3)
    assert "rash" not in str(operator.read(again["executions"][0]))


def test_a_message_that_is_sent_again_under_its_key_is_answered_once(operator, user, model):
    for conversation in (talk(user), talk(user, flow_id=operator.save(ECHO)["id"])):
        path, key = f"{conversation}/messages", {"Idempotency-Key": "one"}
        first, second = (user.post(path, {"content": "Hello"}, headers=key) for _ in range(2))
        assert (first, len(user.get(conversation)["messages"])) == (second, 2)
        assert user.post(path, {"content": "Bye"}, headers=key, expect=409)["code"] == "idempotency_conflict"
