"""Every way to read a document that is only for `finance`, or text that was drawn from it.

The control is `reader`, an operator who holds that role. She has used the document, and each row shows that its way
leads her to the text. Where a way must never lead to the text, it gives the landmark to show that it gets near.
"""

import re
from itertools import count, takewhile
from types import SimpleNamespace

import pytest

from agents.models.custom_agents import Agent
from knowledge.models import Triple
from qadra.core.models import AuditEntry
from tests.flows.test_retry import fork, redraw, retry
from tests.graphs import asks, graph, line, node, sets
from tests.knowledge import library
from tests.knowledge.uploads import upload
from tests.notices.conftest import mail, settled  # noqa: F401
from tests.standins.base import Reply
from tests.tools.conftest import call
from tests.triggers import conftest as triggers
from tests.trust.tables import Trying, check, gets, runs, text_of

READS = "they read the text"
NEAR = "they get to the landmark, and not to the text"
NONE = "they get to neither"

WORD, LANDMARK = "zebra", "landmark"
TEXT = f"The bonus is one {WORD}."

LOOKS_UP = node("KnowledgeLookup", query="bonus", source="vector", output_key="found")
FOUND = "{{ found.chunks | map(attribute='text') | join }}"
TAKES_TEXT = node("Start", inputs=[{"name": "text"}])


def repeats(asked):
    """A model that says all that it was told, and passes it on to the flow `keeps` if it is asked to."""
    messages, tools = asked["messages"], [tool["function"]["name"] for tool in asked.get("tools", [])]
    told = " ".join(re.findall(r"The bonus is one \w+", str(messages))) or "I found nothing."
    question = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    calls = {
        "search": ("knowledge_search", {"query": "bonus"}),
        "finds": ("finds", {}),
        "keeps": ("keeps", {"text": told}),
    }
    steps = [calls[word] for word in str(question).split() if word in calls and tools]
    done = len(list(takewhile(lambda message: message["role"] != "user", reversed(messages)))) // 2
    return [steps[done]] if done < len(steps) else f"{told} [1]"


def asks_agent(agent, question="bonus"):
    return lambda world, who: who.post(f"/agents/{agent}/ask", {"question": question})


def shares_it(world, who):
    document = library.add(world.author, f"{who.user}'s to share", TEXT, roles=["finance"])
    who.call("PATCH", f"/knowledge/documents/{document['id']}", {"roles": []})
    found = library.search(who, "bonus")
    world.author.call("DELETE", f"/knowledge/documents/{document['id']}")
    return found


def checks_a_claim(world, who):
    world.model.replies[:] = ['{"label": "SUPPORTED", "evidence": [1]}']
    seen = who.post("/knowledge/claims", {"claims": ["There is a bonus."]})
    world.model.replies.clear()
    return seen


def retries_before_the_lookup(world, who):
    """An unedited retry runs with the roles of whoever started its origin."""
    world.service.replies["/"] = [Reply(status=500)]
    failed = world.author.run(line(node("Http", url=world.service.url), LOOKS_UP, node("LLM", prompt=FOUND)))
    again = retry(who, failed, wait=0)
    return [who.sse(again), who.read(again)]


def edits_the_flow_and_retries(world, who):
    world.service.replies["/"] = [Reply(status=500)]
    failed = world.author.run(flow := world.author.save(line(calls := node("Http", url=world.service.url))))
    redraw(who, flow, line(calls, LOOKS_UP))
    return retry(who, failed, latest=True)


def fires_her_webhook(world, who):
    return triggers.execution_of(who, triggers.call(world.hook))


def takes_over_her_webhook(world, who):
    hook = triggers.add(world.author, line(LOOKS_UP))
    triggers.change(who, hook, run_as=who.user.username)
    return triggers.execution_of(who, triggers.call(hook))


def saves_a_case(who, execution):
    return who.post(f"/flows/executions/{execution['id']}/save-test")


def tries_on_her_state(world, who):
    return who.tries({"id": world.failed["flow_id"]}, node("End"), node_id="new", execution_id=world.failed["id"])


def previews_her_state(world, who):
    body = {"node": {"id": "new", **sets()}, "execution_id": world.failed["id"], "templates": [{"text": FOUND}]}
    return who.post(f"/flows/{world.failed['flow_id']}/trials/preview", body)


def reads_her_trial(world, who):
    return who.get(f"/flows/trials/{tries_on_her_state(world, world.author)['id']}")


def reads_the_trace(world, who):
    return text_of(who.get("/tools/calls?tool=sql_schema")).replace(world.failed["id"], LANDMARK)


def reads_the_mail(world, who):
    return [message.get_content() for message in world.mail if message["To"] == who.user.email]


def reads_the_audit_log(world, who):
    entry = AuditEntry.objects.get(object_id=world.document["id"], action="added")
    return who.page(f"/admin/core/auditentry/{entry.pk}/change/").replace(world.document["id"], LANDMARK)


def reads_what_was_kept(*questions, in_chat):
    """The way that reads the facts and the execution of `keeps`, after the reader's agent has given it the text."""

    def way(world, who):
        if (questions, in_chat) not in world.kept:
            Triple.objects.filter(subject="kept").delete()
            conversation = world.author.post("/conversations", {"agent": "clerk"})
            for question in questions:
                if in_chat:
                    world.author.say(question, conversation=conversation)
                else:
                    asks_agent("clerk", question)(world, world.author)
            world.kept.add((questions, in_chat))
        executions = who.get(f"/flows/executions?flow={world.keeps['id']}&limit=1")["results"]
        return [library.facts(who, "subject=kept"), [who.read(each) for each in executions]]

    return way


# fmt: off
WAYS = [
    # The way, and what comes of it for:                                     operator approver user   admin  reader
    ("search", lambda w, who: library.search(who, "bonus"),                  NONE,    NONE,    NONE,  NONE,  READS),
    ("search on the page", gets("/knowledge/?q=bonus"),                      NONE,    NONE,    NONE,  NONE,  READS),
    ("search with the tool",
     lambda w, who: call(who, "knowledge_search", query="bonus"),            NONE,    NONE,    NONE,  NONE,  READS),
    ("check a claim", checks_a_claim,                                        NONE,    NONE,    NONE,  NONE,  READS),
    ("list the documents", gets("/api/knowledge/documents"),                 NONE,    NONE,    NONE,  NONE,  READS),
    ("open it", gets("/knowledge/documents/{document[id]}/"),                404,     404,     404,   404,   READS),
    ("get it", gets("/api/knowledge/documents/{document[id]}"),              404,     404,     404,   404,   READS),
    ("its form in the admin",
     gets("/admin/knowledge/document/{document[id]}/change/"),               404,     403,     403,   404,   READS),
    ("its history", gets("/admin/knowledge/document/{document[id]}/history/"),
                                                                             404,     404,     403,   404,   READS),
    ("its delete page", gets("/admin/knowledge/document/{document[id]}/delete/"),
                                                                             404,     403,     403,   404,   READS),
    ("it in the audit log", reads_the_audit_log,                             403,     403,     403,   NEAR,  403),
    ("share it with everyone", shares_it,                                    404,     404,     404,   404,   READS),
    ("list the facts drawn from it", gets("/api/knowledge/triples"),         NONE,    NONE,    NONE,  NONE,  READS),
    ("them in the admin", gets("/admin/knowledge/triple/"),                  NONE,    403,     403,   NONE,  READS),

    ("run a KnowledgeLookup", runs(LOOKS_UP),                                NONE,    NONE,    NONE,  NONE,  READS),
    ("run it in a Map", runs(node("Map", items="[1]", flow=line(LOOKS_UP))), NONE,    NONE,    NONE,  NONE,  READS),
    ("run a SpoFilter", runs(node("SpoFilter", subject="bonus")),            NONE,    NONE,    NONE,  NONE,  READS),
    ("run a Tool node",
     runs(node("Tool", tool="knowledge_search", arguments={"query": "bonus"})),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("run an Agent node", runs(node("Agent", agent="knowledge", prompt="bonus")),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("run a flow over MCP", lambda w, who: who.mcp("tools/call", name="finds"),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("ask the Knowledge agent", asks_agent("knowledge"),                     NONE,    NONE,    NONE,  NONE,  READS),
    ("chat with an agent", lambda w, who: who.say("search", agent="clerk"),  NONE,    NONE,    NONE,  NONE,  READS),
    ("run a flow through /v1", lambda w, who: who.complete("finds", "Go"),   NONE,    NONE,    NONE,  NONE,  READS),
    ("ask an agent through /v1", lambda w, who: who.complete("clerk", "search"),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("fire her webhook", fires_her_webhook,                                  NONE,    404,     404,   NONE,  READS),
    ("take over her webhook", takes_over_her_webhook,                        NONE,    403,     403,   NONE,  READS),

    ("her execution", gets("/api/flows/executions/{execution[id]}"),         NEAR,    NEAR,    404,   NEAR,  READS),
    ("the list of executions", gets("/api/flows/executions"),                NEAR,    NONE,    NONE,  NEAR,  READS),
    ("its events", gets("/api/flows/executions/{execution[id]}/events"),     NONE,    NONE,    404,   NONE,  READS),
    ("its state at an event",
     gets("/api/flows/executions/{execution[id]}/state?seq=5"),              403,     403,     404,   403,   READS),
    ("its SSE stream", lambda w, who: who.sse(w.execution),                  NONE,    NONE,    404,   NONE,  READS),
    ("its WebSocket", lambda w, who: who.websocket(w.execution),             NONE,    NONE,    403,   NONE,  READS),
    ("it over MCP",
     lambda w, who: who.mcp("resources/read", uri=f"qadra://executions/{w.execution['id']}"),
                                                                             NONE,    NEAR,    404,   NEAR,  READS),
    ("it in the admin", gets("/admin/flows/execution/{execution[id]}/change/"),
                                                                             NEAR,    NEAR,    403,   NEAR,  READS),
    ("the admin's front page", gets("/admin/"),                              NEAR,    NONE,    403,   NEAR,  NEAR),
    ("its child", gets("/api/flows/executions/{child[id]}"),                 NEAR,    404,     404,   NEAR,  READS),
    ("the error of one that failed", gets("/api/flows/executions/{failed[id]}"),
                                                                             NEAR,    404,     404,   NEAR,  READS),
    ("the trace of its refused call", reads_the_trace,
                                                                             NEAR,    403,     403,   NEAR,  NEAR),
    ("one that read it before it was restricted", gets("/api/flows/executions/{earlier[id]}"),
                                                                             NEAR,    404,     404,   NEAR,  READS),
    ("retry it", lambda w, who: retry(who, w.failed),                        403,     404,     404,   403,   READS),
    ("retry one that had yet to look", retries_before_the_lookup,            NONE,    404,     404,   NONE,  READS),
    ("edit its flow and retry", edits_the_flow_and_retries,                  NONE,    403,     403,   NONE,  READS),
    ("fork it", lambda w, who: fork(who, w.failed, 3),                       403,     404,     404,   403,   READS),
    ("try a node on its state", tries_on_her_state,                          403,     403,     403,   403,   READS),
    ("fill in a template on it", previews_her_state,                         403,     403,     403,   403,   READS),
    ("her trial on it", reads_her_trial,                                     403,     403,     403,   403,   READS),
    ("her fork of it", gets("/api/flows/executions/{forked[id]}"),           NEAR,    404,     404,   NEAR,  READS),
    ("save it as a case", lambda w, who: saves_a_case(who, w.failed),        403,     404,     404,   403,   403),
    ("control: one that read nothing", lambda w, who: saves_a_case(who, w.author.run(line(sets(a=LANDMARK)))),
                                                                             NEAR,    404,     404,   NEAR,  NEAR),
    # A case is a copy, which does not follow the document's readers.
    ("a case from before it was restricted", gets("/api/flows/{earlier[flow_id]}/export"),
                                                                             READS,   NEAR,    NEAR,  READS, READS),
    ("the file that it was given", lambda w, who: who.send("GET", f"/files/{w.file['id']}").getvalue().decode(),
                                                                             404,     404,     404,   404,   READS),

    ("its question", gets("/api/flows/questions"),                           NONE,    NEAR,    NONE,  NEAR,  READS),
    ("that in the inbox", gets("/inbox/{question}/"),                        404,     404,     404,   404,   READS),
    ("that by email", reads_the_mail,                                        NONE,    NEAR,    NONE,  NEAR,  READS),
    ("that by an outgoing webhook",
     lambda w, who: [each.json() for each in w.notices],                     NEAR,    NEAR,    NEAR,  NEAR,  NEAR),
    # A flow's author decides what is put to a role.
    ("a sign-off that quotes it", gets("/api/approvals/{approval}"),         NONE,    READS,   404,   READS, READS),
    ("that in the admin", gets("/admin/approvals/approval/{approval}/change/"),
                                                                             NEAR,    READS,   403,   READS, READS),

    ("her agent's run", gets("/api/runs/{run[id]}"),                         NONE,    404,     404,   NONE,  READS),
    ("the list of runs", gets("/api/runs"),                                  NONE,    NONE,    NONE,  NONE,  READS),
    ("it in the admin", gets("/admin/agents/run/{run[id]}/change/"),         NONE,    403,     403,   NONE,  READS),
    ("her conversation", gets("/api/conversations/{conversation[id]}"),      404,     404,     404,   404,   READS),
    ("its page", gets("/chat/{conversation[id]}/"),                          404,     404,     404,   404,   READS),
    ("a flow that her agent gave what it found",
     reads_what_was_kept("search keeps", in_chat=False),                     NONE,    NONE,    NONE,  NONE,  READS),
    ("or what another flow found", reads_what_was_kept("finds keeps", in_chat=False),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("or what it found in a chat", reads_what_was_kept("search keeps", in_chat=True),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("or earlier in a chat", reads_what_was_kept("search", "keeps", in_chat=True),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
    ("or a flow did, earlier in a chat", reads_what_was_kept("finds", "keeps", in_chat=True),
                                                                             NONE,    NONE,    NONE,  NONE,  READS),
]
# fmt: on


def writes_fact(subject, text):
    return node("SpoWrite", triples=[{"subject": subject, "predicate": "is", "object": text}])


@pytest.fixture
def members(member):
    roles = {name: [name] for name in ("operator", "approver", "user", "admin")} | {"reader": ["operator", "finance"]}
    made = {name: member(name, *roles[name]) for name in roles}
    for name, each in made.items():
        each.user.email = f"{name}@example.com"
        each.user.save()
    return made


@pytest.fixture
def world(members, service, model, mail):  # noqa: F811
    """The `author` of every flow is the reader. The name of each that she has run is a landmark."""
    reader, names = Trying(members["reader"]), count()
    world = SimpleNamespace(author=reader, service=service, model=model, kept=set())
    model.default = repeats
    members["admin"].post("/notices/hooks", {"name": "chat", "url": f"{service.url}/chat"})

    def run(flow, input=None):
        return reader.run(reader.save(flow, name=f"{LANDMARK} {next(names)}", is_tool=False), input)

    world.document = library.add(reader, f"About the {WORD}", TEXT)
    world.earlier = run(line(LOOKS_UP))
    saves_a_case(reader, world.earlier)
    reader.call("PATCH", f"/knowledge/documents/{world.document['id']}", {"roles": ["finance"]})

    world.file = upload(reader, "pay.txt", TEXT.encode())
    flow = graph(
        "start>look>write>inner>ask inner>sign",
        start=node("Start", inputs=[{"name": "slip", "type": "file"}]),
        look=LOOKS_UP,
        write=writes_fact("bonus", FOUND),
        inner=node("SubFlow", flow=line(), input={"text": FOUND}),
        ask=asks(prompt=FOUND),
        sign=node("Approval", message="Agreed?"),
    )
    world.execution = run(flow, {"slip": world.file["id"]})
    [world.child] = reader.get(f"/flows/executions?parent={world.execution['id']}")["results"]
    [world.question] = [each["wait_id"] for each in world.execution["waiting"] if each["kind"] == "input"]
    settled()
    world.notices, world.mail = service.calls("/chat"), list(mail.messages)
    quotes = graph("start>look>sign", look=LOOKS_UP, sign=node("Approval", message=FOUND))
    world.approval = run(quotes)["waiting"][0]["wait_id"]
    members["approver"].post(f"/approvals/{world.approval}/reject")  # or every list of questions would show it
    world.failed = run(line(LOOKS_UP, node("Tool", tool="sql_schema", target=FOUND)))
    world.forked = fork(reader, world.failed, 3)
    world.hook = triggers.add(reader, line(LOOKS_UP))

    reader.save(line(LOOKS_UP), name="finds")
    world.keeps = reader.save(
        graph("start>write>end", start=TAKES_TEXT, write=writes_fact("kept", "{{ text }}")), name="keeps"
    )
    Agent.objects.create(
        tenant=reader.tenant, name="clerk", instructions="Help.", tools=["knowledge_search", "run_flow"]
    )
    world.run = asks_agent("knowledge")(world, reader)
    world.conversation = reader.post("/conversations", {"agent": "knowledge"})
    reader.say("bonus", conversation=world.conversation)
    return world


def test_only_its_readers_read_a_restricted_document(subtests, world, members):
    def outcome(way, who):
        seen = text_of(way(world, who))
        return READS if WORD in seen else NEAR if LANDMARK in seen else NONE

    check(subtests, WAYS, members, outcome)
