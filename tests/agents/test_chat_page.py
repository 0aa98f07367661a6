"""What the chat page offers and draws."""

from agents.chat import pages
from flows.services import catalog
from qadra.core.actors import Actor
from tests.agents.chats import page_of, texts
from tests.agents.conftest import document, streamed
from tests.agents.test_conversations import ASKING, DOUBLE, ECHO, say, talk
from tests.graphs import line, node
from tests.pages.conftest import visit


def test_only_flows_that_read_the_message_are_offered_and_any_other_says_that_it_does_not(operator, user):
    catalog.import_examples(Actor.system(operator.tenant))
    operator.save(line(node("Extract", input_key="user_message", output_variables=["topic"])), name="by-key")
    operator.save(DOUBLE)
    assert texts(visit(user).get("/chat/"), "optgroup[label=Flows] option") == ["by-key", "knowledge-chat"]
    deaf, hearing = (talk(user, flow_id=operator.save(flow)["id"]) for flow in (ASKING, ECHO))
    assert ["does not read your message" in page_of(user, each).words for each in (deaf, hearing)] == [True, False]


def test_progress_has_the_labels_of_the_flow_as_it_ran(operator, user):
    flow = operator.save(line(node("SetState", label="Think <hard>", values={})))
    events = streamed(user, f"{(conversation := talk(user, flow_id=flow['id']))}/messages", {"content": "Hello"})
    labels = ["start", "Think <hard>", "end"]
    assert [each["data"]["label"] for each in events if each["event"] == "node_completed"] == labels
    operator.call("PATCH", f"/flows/{flow['id']}", {"flow_data": ECHO})
    assert texts(page_of(user, conversation), ".entries .nodes li") == labels


def test_an_agents_steps_have_labels(user, model):
    model.replies = ["SELECT 1", "One."]
    events = streamed(user, f"{talk(user, agent='data')}/messages", {"content": "How many?"})
    labels = dict.fromkeys(each["data"]["label"] for each in events if each["event"] == "step")
    assert list(labels) == ["Read the schema", "Write the query", "Run the query", "Summarise"]


def test_a_flows_sources_are_shown_whatever_their_shape(operator, user):
    document(operator, "Leave", "Leave lasts 16 weeks.")
    written = [
        {"title": "Law", "url": "https://law.example/"},
        {"title": "Trap", "url": "javascript:x"},
        "<i>Ann</i>",
        7,
    ]
    shapes = {"{{ n1.chunks }}": ["[1] Leave"], "{{ n1 }}": ["[1] Leave"], "the handbook": []}
    for sources, expected in [*shapes.items(), (written, ["[1] Law", "[2] Trap", "[3] <i>Ann</i>", "[4] 7"])]:
        flow = line(node("KnowledgeLookup", query="leave"), output={"answer": "So [1].", "sources": sources})
        say(user, conversation := talk(user, flow_id=operator.save(flow)["id"]))
        page = page_of(user, conversation)
        assert [each.contents[0].strip() for each in page.page.select(".reply summary")] == expected
    assert [link["href"] for link in page.page.select(".reply details a")] == ["https://law.example/"]


def test_every_earlier_message_and_older_conversation_can_be_reached(operator, user, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    conversation, browser = talk(user, flow_id=operator.save(ECHO)["id"], title="0"), visit(user)
    for number in "123":
        say(user, conversation, number)
        talk(user, title=number)

    def paged(page, selector, more):
        button = page.page.select_one(f"{more} [data-more]")
        url = button and (page.request["PATH_INFO"] if button["data-more"][0] == "?" else "") + button["data-more"]
        return [texts(page, selector), *(paged(browser.get(url), selector, more) if url else [])]

    page = page_of(user, conversation)
    assert paged(page, ".entries .said", ".entries") == [["3"], ["2"], ["1"]]
    assert paged(page, ".recent a:not(.new)", ".recent") == [["3", "2"], ["1", "0"]]
    assert page_of(user, conversation, "?before=nonsense").status_code == 400
    assert visit(operator).get(f"/chat/?older={conversation.rpartition('/')[2]}").status_code == 404
