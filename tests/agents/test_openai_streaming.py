"""Which of a model's tokens `/v1` may send before the reply is final."""

import pytest

from agents.openai_api.live_text import LiveText
from agents.openai_api.relay import TokenRelay, answering_node
from flows.models import Execution
from flows.nodes.registry import graph_of
from tests.graphs import asks, graph, line, node, when

LLM = node("LLM", prompt="Write.")
AGENT = node("Agent", prompt="Write.", instructions="Help.")


def sent(live, tokens):
    """Give the tokens one by one, and return all that may be sent meanwhile."""
    pieces = []
    for token in tokens:
        live.add(token)
        pieces.append(live.take())
    return "".join(pieces)


@pytest.mark.parametrize(
    ("written", "stop", "early", "final"),
    [
        ("\n Two\n\nwords \n", [], "Two\n\nwords", "Two\n\nwords"),
        ("**NOT_FOUND** here", [], "", "I found nothing."),
        ("NOT_FOUNDED yet", [], "NOT_FOUNDED yet", "NOT_FOUNDED yet"),
        ("NOT", [], "", "NOT"),
        ("It is so [7], and so [1].", [], "It is so", "It is so, and so [1].\n\nSources:"),
        ("See items[0] and [this](url) [", [], "See items[0] and [this](url)", "See items[0] and [this](url) ["),
        ("<think>Hm.</think>\nYes.", [], "Yes.", "Yes."),
        ("<b>Yes</b>", [], "<b>Yes</b>", "<b>Yes</b>"),
        ("An ENd. END more", ["END", ""], "An ENd. ", "An ENd. "),
        ("An EN", ["END"], "An ", "An EN"),
        ("a-! [7]b", ["!b"], "a-", "a-"),
        ("a" + "x" * 150, ["x" * 200], "a", "a" + "x" * 150),
    ],
)
def test_only_what_may_change_is_held_back_and_the_rest_comes_at_the_end(written, stop, early, final):
    for tokens in (written, [written]):
        live = LiveText(stop)
        live.end_turn()
        assert sent(live, tokens) == early
        assert early + live.finish(final) == final


def test_an_agent_that_has_used_no_tool_has_no_citations_to_correct():
    assert sent(LiveText(), "Try [1, 2] here") == "Try [1, 2] here"


def test_an_llm_nodes_text_is_held_back_only_for_a_stop_sequence():
    assert sent(LiveText(["END"], is_verbatim=True), " <think> [1] EN") == " <think> [1] "


def test_a_turn_that_calls_a_tool_is_sent_whole_and_set_apart():
    live = LiveText()
    stream = live.end_turn() + sent(live, "See [1] first. ") + live.end_turn() + live.end_turn() + sent(live, " Do")
    assert stream + live.finish("Done.") == "See [1] first.\n\nDone."


@pytest.mark.parametrize("arrived", ["two three", "One three", "One two three four"])
def test_an_answer_that_does_not_continue_what_was_sent_follows_it_whole(arrived):
    live = LiveText()
    assert sent(live, arrived) + live.finish("One two three") == f"{arrived}\n\nOne two three"


@pytest.mark.parametrize(("again", "stream"), [("One two", "One two"), ("Only this", "One t\n\nOnly this")])
def test_a_retried_node_repeats_only_a_text_that_differs(again, stream):
    relay = TokenRelay(Execution(flow_snapshot=line(LLM, output={"answer": "{{ n1 }}"})), ())
    pieces = []
    for attempt in ("One t", again):
        relay.read([{"event": "node_started", "data": {"node_id": "n1"}}])
        for node_id, text in [("other", "No."), *(("n1", letter) for letter in attempt)]:
            pieces.append(relay.read([{"event": "node_token", "data": {"node_id": node_id, "text": text}}]))
    assert ("".join(pieces), relay.text.finish(again)) == (stream, "")


def test_an_agents_note_continues_an_answer_that_ended_in_white_space():
    relay = TokenRelay(Execution(flow_snapshot=line(AGENT, output={"answer": "{{ n1.answer }}"})), ())
    told = [("node_token", {"text": "Done.\n"}), ("call_completed", {}), ("node_token", {"text": "\n\nA note."})]
    stream = relay.read([{"event": event, "data": {"node_id": "n1", **data}} for event, data in told])
    assert stream + relay.text.finish("Done.\n\nA note.") == "Done.\n\nA note."


def streams(edges="start>reply>end", answer="{{ reply }}", reply=LLM):
    known = {"ask": asks(), "if": when("true"), "each": node("Loop", items=[1]), "fail": node("Fail"), "first": LLM}
    used = {name: each for name, each in known.items() if name in edges}
    parsed = graph_of(graph(edges, reply=reply, end=node("End", output={"answer": answer}), **used))
    assert not parsed.errors
    return answering_node(parsed) == "reply"


@pytest.mark.parametrize(
    "flow",
    [
        {},
        {"reply": node("LLM", prompt="Write.", output_key="text"), "answer": "{{text}}"},
        {"reply": AGENT, "answer": "{{ reply.answer }}"},
        {"reply": AGENT, "answer": "{{ reply['answer'] }}"},
        {"edges": "start>first>ask>reply>end"},
        {"edges": "start>a>reply>end start>b>reply"},
        {"edges": "start>if:true>reply>end if:false>fail reply:error>fail"},
        {"edges": "start>each:body>a each:done>reply>end"},
    ],
)
def test_a_flow_streams_the_node_whose_text_is_its_answer(flow):
    assert streams(**flow)


@pytest.mark.parametrize(
    "flow",
    [
        {"answer": "Checked: {{ reply }}"},
        {"answer": "{{ reply | upper }}"},
        {"answer": "reply"},
        {"reply": node("LLM", prompt="Write.", output_schema={"type": "object"})},
        {"reply": AGENT},
        {"reply": AGENT, "answer": "{{ reply.sql }}"},
        {"edges": "start>first>reply>end", "answer": "{{ first }}"},
        {"edges": "start>reply>ask>end"},
        {"edges": "start>reply>end reply>ask"},
        {"edges": "start>reply>end start>ask>end"},
        {"edges": "start>reply>end start>ask>fail"},
        {"edges": "start>if:true>reply>end if:false>end2"},
        {"edges": "start>reply:error>end"},
        {"edges": "start>each:body>reply>end"},
        {"edges": "start>a>reply>end reply:error>a"},
    ],
)
def test_any_other_flow_does_not_stream(flow):
    assert not streams(**flow)
