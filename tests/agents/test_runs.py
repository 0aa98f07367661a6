import logging
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Thread
from uuid import UUID

from django.db import connection

from agents import public
from agents.models.runs import RunKey
from flows.engine.streaming import subscribers
from tests.agents.conftest import COUNT, ask, by_step, decide, document, ended, note, refund, streamed, told
from tests.graphs import line, node
from tests.pages.conftest import visit
from tests.services import eventually
from tests.standins.base import Reply

QUESTION = 'Is "Zebedee" one of the pets, in Zoë\'s view?'


def everything_stored():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            yield str(cursor.fetchall())


def test_the_question_is_stored_and_logged_nowhere_even_if_the_model_quotes_it(operator, own, database, model, caplog):
    caplog.set_level(logging.INFO)
    database()
    document(operator, "Pets", "The pets are three.")
    own("knowledge_search")
    model.default = by_step(
        write_sql=f"{COUNT} -- {QUESTION}",
        answer=f"You asked: {QUESTION}",
        diagnose=Reply({"error": {"message": f"cannot handle {QUESTION}"}}, status=400),
        conclude=f"{QUESTION} No.",
    )
    run = ask(operator, "supervisor", QUESTION)
    model.replies = [[("knowledge_search", {"query": "pets named Zebedee"})], "No."]
    assert ask(operator, "helper", QUESTION)["sources"]
    assert run["answer"] == f"{QUESTION} No."
    assert operator.get(f"/runs/{run['id']}")["answer"] == "[the question] No."
    assert any("[the question] No." in text for text in everything_stored())
    assert "/api/agents/supervisor/ask" in caplog.text
    assert [text for text in (*everything_stored(), caplog.text) if "Zebedee" in text] == []


def test_a_paused_run_keeps_its_question_only_under_a_key_that_goes_when_it_ends(
    operator, approver, own, ledger, model
):
    own("note", "refund")
    model.replies = [[note(QUESTION), (QUESTION, {}), refund(7, f"They asked: {QUESTION}")], f"{QUESTION} Yes."]
    run = ask(operator, "helper", QUESTION)
    assert (RunKey.objects.count(), [text for text in everything_stored() if "Zebedee" in text]) == (1, [])
    decide(approver, run["approvals"][0]["id"])
    assert ended(operator, run)["trace"][1]["input"] == {"entry": "[the question]"}
    assert operator.rested(run)["status"] == "completed"
    assert (RunKey.objects.count(), [text for text in everything_stored() if "Zebedee" in text]) == (0, [])
    assert told(model).count("Zebedee") == 2


def test_a_run_is_for_its_asker_and_the_tenants_operators(member, user, operator, outsider, model):
    path = f"/runs/{ask(user, 'knowledge')['id']}"
    assert user.get(path)["answer"] == operator.get(path)["answer"] is not None
    for stranger in (member("ulf", "user"), outsider):
        assert stranger.get("/runs")["results"] == []
        stranger.get(path, expect=404)
        stranger.get(f"{path}/eval", expect=404)
        stranger.post(f"{path}/cancel", expect=404)


def test_rows_are_withheld_from_an_operator_who_may_not_use_their_connection(member, operator, database, model):
    database("payroll", roles=["finance"])
    model.default = by_step(write_sql="SELECT name FROM pets")
    run = ask(treasurer := member("tess", "operator", "finance"), "supervisor")
    seen = operator.get("/runs")["results"]
    assert {each["agent"] for each in seen if each["withheld"]} == {"supervisor", "data"}
    assert "Rex" not in str(seen)
    page = f"/admin/agents/run/{run['findings'][0]['run_id']}/change/"
    assert "Rex" in visit(treasurer).get(page).words
    assert "Rex" not in visit(operator).get(page).words
    operator.tenant.connections.all().delete()
    assert len(operator.get("/runs")["results"]) == len(seen)
    assert "Rex" not in str(operator.get("/runs"))


def test_runs_are_browsed_in_the_admin(operator, approver, outsider, model):
    model.default = by_step(
        write_sql="SELECT 1", conclude="<script>alert(1)</script> **Fine** ![x](http://x.invalid/a)"
    )
    run = ask(operator, "supervisor", headers={"X-Request-ID": "req-9"})
    assert "4 results" in visit(operator).get("/admin/agents/run/?q=req-9").words
    shown = visit(operator).get(path := f"/admin/agents/run/{run['id']}/change/")
    assert "<script>alert(1)</script> Fine" in shown.words
    assert not shown.page.select("#content-main script, #content-main img")
    assert len(shown.page.select(".trace a")) == 3
    assert visit(approver).get(path).status_code == 403
    assert "Fine" not in visit(outsider).get(path, follow=True).words


def test_a_running_run_shows_its_steps_and_can_be_cancelled(operator, model):
    over = Event()
    model.default = lambda asked: over.wait(60) and "Too late."
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(public.ask, "ops", "Well?", user="olive")
        eventually(lambda: model.requests)
        [run] = eventually(lambda: [run for run in operator.get("/runs")["results"] if len(run["trace"]) == 2])
        assert (run["status"], run["trace"][1]["status"]) == ("running", "running")
        operator.post(f"/runs/{run['id']}/cancel")
        ended = asking.result(timeout=30)
        pool.submit(lambda: connection.close())
    over.set()
    assert (ended["status"], ended["answer"]) == ("cancelled", None)
    operator.post(f"/runs/{run['id']}/cancel", expect=409)


def test_a_cancelled_run_keeps_what_it_had_found(operator, database, model):
    database()
    over, model.replies = Event(), [COUNT]
    model.default = lambda asked: over.wait(60) and "Too late."
    operator.start(line(node("Agent", agent="data", prompt="How many?")))
    [run] = eventually(lambda: [run for run in operator.get("/runs")["results"] if len(run["trace"]) == 4])
    assert operator.post(f"/runs/{run['id']}/cancel")["rows"] == [[3]]
    over.set()


def test_only_its_asker_hears_a_runs_tokens(user, operator, own, model):
    own()
    listening = Event()
    model.default = lambda asked: listening.wait(30) and f"You asked: {QUESTION}"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (ask(user, "helper", QUESTION), connection.close()))
        [run] = eventually(lambda: operator.get("/runs")["results"])
        run_id = UUID(run["id"])
        Thread(target=lambda: eventually(lambda: subscribers.has_subscribers(run_id)) and listening.set()).start()
        events = streamed(operator, f"/flows/executions/{run['id']}/events", None, method="GET")
    assert (events[-1]["data"], "Zebedee" in str(events)) == ({"status": "completed"}, False)
