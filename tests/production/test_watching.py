"""Health, logs and metrics within one process. test_deployment.py has them across several."""

import json
import logging

from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client

from knowledge import public as knowledge
from qadra.core import correlation, logs, metrics
from qadra.core.models import MetricTotal
from qadra.operations import health
from qadra.web.handler import Handler
from tests.graphs import line, node


def test_liveness_needs_no_database():
    assert Client().get("/health/live").json() == {"status": "ok"}


def test_readiness_names_what_failed_and_not_why(transactional_db, monkeypatch):
    monkeypatch.setattr(health, "TIMEOUT", 60)
    checks = Client().get("/health/ready").json()["checks"]
    assert checks == dict.fromkeys(["database", "migrations", "knowledge", "disk"], "ok")
    monkeypatch.setattr(knowledge, "check", lambda: {}["hunter2"])
    applied = MigrationRecorder.Migration.objects.filter(app="sessions").get()
    MigrationRecorder.Migration.objects.filter(pk=applied.pk).delete()
    response = Client().get("/health/ready")
    applied.save()
    assert (response.status_code, response.json()["failed"]) == (503, ["migrations", "knowledge"])
    assert b"hunter2" not in response.content


def test_a_log_line_has_its_ids_and_neither_a_secret_nor_an_errors_words():
    question = "Who is Zebedee?"
    try:
        raise KeyError(question)
    except KeyError as error:
        record = logging.LogRecord("flows", 40, "", 0, "with %s", ("sk-hunter22",), (KeyError, error, None))
    with correlation.within(correlation.RequestIds("r-1", "c-1")), correlation.about(run_id="n-1"):
        as_json, as_text = (
            logs.Formatter(as_json=each, quotes_errors=False, secrets=lambda: ["sk-hunter22"]).format(record)
            for each in (True, False)
        )
    assert {"request_id": "r-1", "run_id": "n-1", "message": "with ********"}.items() <= json.loads(as_json).items()
    assert "ERROR   with ********  request=r-1  correlation=c-1  run=n-1" in as_text
    assert ("KeyError" in as_json, "Zebedee" in as_json + as_text) == (True, False)


def test_runs_their_evals_and_tokens_are_counted(root, model, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    metrics.flush()
    MetricTotal.objects.all().delete()
    root.post("/knowledge/documents?wait=30", {"title": "Leave", "text": "Staff have thirty days of leave."})
    run = root.post("/agents/knowledge/ask", {"question": "How many days of leave?"})
    execution = root.run(line(node("LLM", prompt="Hello")))
    text = Client(headers=root.headers).get("/metrics").content.decode()
    for sample in (
        'qadra_runs_total{agent="knowledge",status="completed"} 1.0',
        'qadra_run_seconds_count{agent="knowledge"} 1.0',
        'qadra_evals_total{agent="knowledge",result="passed"} 1.0',
        f'qadra_run_tokens_total{{agent="knowledge",kind="output"}} {run["usage"]["output_tokens"]}.0',
        f'qadra_flow_tokens_total{{kind="input"}} {execution["usage"]["input_tokens"]}.0',
    ):
        assert sample in text


def test_a_client_cannot_choose_a_path_prefix_to_stay_out_of_the_log(transactional_db):
    async def status(path, **scope):
        scope |= {"type": "http", "method": "GET", "path": path, "headers": [(b"host", b"localhost")]}
        client = ApplicationCommunicator(Handler(), scope)
        await client.send_input({"type": "http.request"})
        started = await client.receive_output(60)
        await client.wait(60)
        return started["status"]

    assert async_to_sync(status)("/login/") == 200
    assert async_to_sync(status)("/health/login/", root_path="/health") == 404
