"""Today's code reads all that a release stored, and goes on with it. `scenario.py` says what that is."""

import hmac
import json
import re
from uuid import uuid4

from tests.api import Api
from tests.graphs import line, node, visits
from tests.release import scenario
from tests.release.replies import differences, without_later_results
from tests.release.session import Session
from tests.services import eventually


def test_migrating_loses_no_table_and_no_row(upgraded):
    before, after = upgraded.rows_before, upgraded.rows_after
    assert before["flow_events"] > 0
    assert {table: (rows, after.get(table)) for table, rows in before.items() if after.get(table, -1) < rows} == {}


def test_every_reply_of_the_release_is_contained_in_todays(upgraded):
    assert upgraded.replies
    found = []
    for then, response in upgraded.replies:
        request = f"{then['path']} as {then['member']}"
        if response.status_code != then["status"]:
            found.append(f"{request}: the status was {then['status']}, and is {response.status_code}")
        elif then["status"] == 200:
            now = response.json()
            if then["path"] in scenario.GROWING_LISTS:
                now = without_later_results(then["body"], now)
            found += [f"{request}: {difference}" for difference in differences(then["body"], now)]
    assert not found, "\n".join(found)


def test_a_map_goes_on_from_its_questions_to_its_last_item(upgraded):
    uma, paused = upgraded.uma, {"id": upgraded.names["paused_in_map"]}
    questions = {question["prompt"]: question["wait_id"] for question in uma.read(paused)["waiting"]}
    uma.answer(paused, {"pay": False}, wait_id=questions["Pay 300?"], wait=0)
    uma.answer(paused, {"pay": True}, wait_id=questions["Pay 200?"], wait=0)
    done = uma.until(paused, lambda now: now["completed_at"])
    paid = [(payment["amount"], payment["paid"]) for payment in done["output"]["payments"]]
    assert paid == [(10, True), (200, True), (300, False), (40, True)]
    assert len(uma.get(f"/flows/executions?parent={paused['id']}")["results"]) == 4


def test_a_stored_execution_is_found_by_its_input_and_by_its_trigger(upgraded):
    found = upgraded.olive.get(f"/flows/executions?trigger={upgraded.names['webhook']}&search=1")["results"]
    assert (found[-1]["input"], found[-1]["trigger_name"]) == ({"ticket": 1}, "helpdesk")


def test_a_loop_goes_on_with_what_it_had_collected(upgraded):
    done = upgraded.uma.answer({"id": upgraded.names["paused_in_loop"]}, {"grade": 2})
    assert done["output"] == {"grades": [["Ann", 1], ["Bob", 2]]}


def test_a_stored_answer_is_noted_on_its_question(upgraded):
    paused = {"id": upgraded.names["paused_in_loop"]}
    answer = next(event for event in upgraded.uma.events(paused) if event["event"] == "input_received")
    query = f"Question.objects.values_list('answered_by', 'answer_seq').get(pk='{answer['data']['wait_id']}')"
    printed = upgraded.qadra.run("shell", "-c", f"from flows.models import Question; print({query})").stdout
    assert str(("uma", answer["seq"])) in printed


def test_a_start_that_is_sent_again_gives_the_same_execution(upgraded):
    first = upgraded.uma.read({"id": upgraded.names["paused_in_map"]})
    again = upgraded.uma.start({"id": first["flow_id"]}, first["input"], headers={"Idempotency-Key": "payments-of-may"})
    assert again["id"] == first["id"]


def test_a_step_that_was_interrupted_is_made_again_with_the_same_key(upgraded):
    done = upgraded.olive.rested({"id": upgraded.names["interrupted_execution"]})
    assert (done["output"], visits(done)["n1"]) == ({"before": "kept"}, 1)
    keys = [call.headers["Idempotency-Key"] for call in upgraded.service.calls("/held")]
    assert keys == [upgraded.names["key_of_interrupted_call"]]


def test_approving_a_pending_request_makes_its_call_once(upgraded):
    approval = f"/approvals/{upgraded.names['pending_approval']}"
    assert "checkout" not in upgraded.docker.restarted
    upgraded.olive.post(f"{approval}/approve", expect=403)
    upgraded.april.post(f"{approval}/approve")
    done = upgraded.olive.until({"id": upgraded.names["awaiting_approval"]}, lambda now: now["completed_at"])
    assert done["output"] == {"restarted": "checkout"}
    upgraded.ada.post(f"{approval}/approve", expect=409)
    assert upgraded.april.get(approval)["outcome"] == "succeeded"
    assert upgraded.docker.restarted.count("checkout") == 1


def test_an_approval_that_was_given_can_be_used_once(upgraded):
    use = {"target": "console", "approval_id": upgraded.names["unused_approval"]}
    upgraded.olive.post("/tools/restart_container/execute", use)
    assert upgraded.olive.post("/tools/restart_container/execute", use, expect=409)["code"] == "approval_used"
    assert upgraded.docker.restarted.count("console") == 1


def test_each_request_that_was_decided_lists_its_one_decision(upgraded):
    decided = [each for each in upgraded.ada.get("/approvals?limit=200")["results"] if each["decided_at"]]
    assert upgraded.names["unused_approval"] in [each["id"] for each in decided]
    for each in decided:
        status = "rejected" if each["status"] == "rejected" else "approved"
        made = {name: each[name] for name in ("decided_by", "decided_at", "comment")}
        assert each["decisions"] == [{"status": status, **made}]


def test_a_tool_that_was_turned_off_stays_off(upgraded):
    assert "turned off" in upgraded.olive.post("/tools/host_snapshot/execute", {}, expect=403)["message"]


def test_a_retry_repeats_only_the_call_that_failed(upgraded):
    done = upgraded.olive.post(f"/flows/executions/{upgraded.names['failed_execution']}/retry?wait=60", {})
    assert done["output"] == {"status": 200}
    [call] = upgraded.service.calls("/charge")
    assert (call.json(), call.headers["Idempotency-Key"]) == ({"reservation": 7}, upgraded.names["key_of_failed_call"])
    assert upgraded.service.calls("/reserve") == []


def test_a_connection_sends_its_secret(upgraded):
    upgraded.olive.run(line(node("Http", connection="billing", url="/balance")))
    sent = [call.headers["Authorization"] for call in upgraded.service.calls("/balance")]
    assert sent == [scenario.CONNECTION_SECRET]


def sources(member, query, mode):
    found = member.post("/knowledge/search", {"query": query})
    assert found["mode"] == mode, found
    return [hit["source"] for hit in found["results"]]


def test_stored_documents_and_facts_are_in_the_default_collection(upgraded):
    fay, asked = upgraded.fay, {"query": "refunds xylophone"}
    for listing in ("documents", "triples"):
        assert {row["collection"] for row in fay.get(f"/knowledge/{listing}")["results"]} == {"default"}
    found = fay.post("/knowledge/search", asked)
    assert found["results"]
    assert fay.post("/knowledge/search", asked | {"collection": "default"}) == found


def test_search_finds_documents_by_their_stored_vectors(upgraded):
    # No document has this word, and vectors always offer what the reader may see.
    assert sources(upgraded.uma, "xylophone", "hybrid") == ["handbook.txt"]
    assert sorted(sources(upgraded.fay, "xylophone", "hybrid")) == ["Salaries", "handbook.txt"]


def test_search_finds_documents_by_their_stored_keywords(upgraded, monkeypatch):
    monkeypatch.setattr(upgraded.embeddings, "status", 400)
    assert sources(upgraded.uma, "cafe zurich", "keyword") == ["handbook.txt"]
    assert sources(upgraded.fay, "salaries", "keyword") == ["Salaries"]
    assert sources(upgraded.uma, "salaries", "keyword") == []


def test_a_lookup_finds_the_facts_that_its_starter_may_read(upgraded):
    flow = upgraded.olive.save(line(node("KnowledgeLookup", query="Acme", source="spo")))

    def objects(member):
        return sorted(fact["object"] for fact in member.run(flow)["output"]["n1"]["triples"])

    assert (objects(upgraded.uma), objects(upgraded.fay)) == (["bolts"], ["500", "bolts"])


def test_a_conversation_takes_a_next_message_and_remembers_the_earlier_ones(upgraded):
    upgraded.model.replies[:] = ["You are Uma."]
    reply = upgraded.uma.post(f"/conversations/{upgraded.names['conversation']}/messages", {"content": "Who am I?"})
    assert reply["content"] == "You are Uma."
    assert re.search("I am Uma.*Hello, Uma.*Who am I", json.dumps(upgraded.model.requests[-1].json()["messages"]))


def test_a_conversation_that_is_pinned_to_a_flow_runs_it_with_the_history(upgraded):
    path = f"/conversations/{upgraded.names['pinned_conversation']}/messages"
    assert upgraded.uma.post(path, {"content": "Again"})["content"] == "Again after 2"


def test_an_agent_answers_with_its_instructions_and_its_tool(upgraded):
    upgraded.model.replies[:] = [[("knowledge_search", {"query": "refunds"})], "In two weeks [1]."]
    run = upgraded.uma.post("/agents/librarian/ask", {"question": "When do I get my refund?"})
    assert (run["answer"], run["sources"][0]["source"]) == ("In two weeks [1].", "handbook.txt")
    assert "Answer from the handbook." in upgraded.model.requests[-1].body.decode()


def test_a_schedule_fires(upgraded):
    def started():
        firings = upgraded.olive.get(f"/triggers/{upgraded.names['schedule']}/firings")["results"]
        return next((firing for firing in firings if firing["outcome"] == "started"), None)

    done = upgraded.olive.rested({"id": eventually(started, 90, "the schedule to fire")["execution_id"]})
    assert done["output"]["tick"].endswith(":00+09:00")


def test_a_webhook_fires_with_its_secret_and_with_no_other(upgraded):
    def call(secret):
        headers = {"Authorization": secret}
        return upgraded.olive.http.post(f"/hooks/{upgraded.names['webhook']}", json={"id": 2}, headers=headers)

    assert call(uuid4().hex).status_code == 401
    receipt = call(upgraded.names["webhook_secret"]).json()
    assert upgraded.olive.rested({"id": receipt["execution_id"]})["output"] == {"ticket": 2, "by": "olive"}


def test_an_outgoing_webhook_is_sent_and_signed_with_its_secret(upgraded):
    upgraded.ada.post(f"/notices/hooks/{upgraded.names['hook']}/test")
    [call] = upgraded.service.calls("/notices")
    signature = hmac.new(upgraded.names["hook_secret"].encode(), call.body, "sha256").hexdigest()
    assert call.headers["X-Hub-Signature-256"] == f"sha256={signature}"


def outcomes_of_cases(member, flow_id):
    return {result["name"]: result["passed"] for result in member.post(f"/flows/{flow_id}/test", {})["results"]}


def test_a_saved_case_passes(upgraded):
    flow_id = upgraded.olive.read({"id": upgraded.names["completed_execution"]})["flow_id"]
    assert outcomes_of_cases(upgraded.olive, flow_id) == {"A late delivery": True}


def test_a_flow_file_imports_with_its_case(upgraded):
    upgraded.qadra.run("flow", "import", upgraded.recording.flow_file, "--tenant", "elsewhere")
    [flow] = upgraded.otto.get("/flows")["results"]
    assert outcomes_of_cases(upgraded.otto, flow["id"]) == {"A late delivery": True}


def test_an_uploaded_file_downloads(upgraded):
    assert upgraded.olive.send("GET", f"/files/{upgraded.names['file']}").text == scenario.NOTE


def test_a_token_that_was_revoked_stays_revoked(upgraded):
    Api(upgraded.names["revoked_token"], upgraded.qadra.url).get("/me", expect=401)


def test_a_password_signs_in_and_the_admin_shows_every_kind_of_record(upgraded):
    with Session(upgraded.qadra.url) as ada:
        ada.sign_in("ada", scenario.PASSWORD)
        lists = set(re.findall(r'href="(/admin/\w+/\w+/)"', ada.get("/admin/").text))
        pages = {path: ada.get(path) for path in lists}
        assert {path: page.status_code for path, page in pages.items() if page.status_code != 200} == {}
        assert "librarian" in pages["/admin/agents/agent/"].text
        [librarian] = re.findall(r"/admin/agents/agent/[\w-]+/change/", pages["/admin/agents/agent/"].text)
        assert re.search(r'name="files_and_stops"[^>]* checked', ada.get(librarian).text)
        assert "helpdesk" in pages["/admin/core/auditentry/"].text
