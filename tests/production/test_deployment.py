"""The compose file's own commands and settings without containers, what they log and count, and backups."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import services
from tests.graphs import asks, graph, line, node, sets
from tests.installation import ROOT, Installation
from tests.services import eventually
from tests.standins.base import Reply, StandIn
from tests.standins.service import Service

DEPLOY = ROOT / "deploy"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def compose(tmp_path, servers):
    """Gives the services, with the network's names and the mounts' paths changed to this machine's."""
    shutil.copytree(DEPLOY, folder := tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets"))
    run(folder / "make-secrets")
    text = run(services.program("docker-compose"), "-f", folder / "compose.yaml", "config", "--format", "json")
    here = {
        "postgresql://qadra@postgres:5432/qadra": servers.env["DATABASE_URL"],
        "redis://redis:6379/0": servers.env["REDIS_URL"],
        "/run/secrets": str(folder / "secrets"),
        "/var/lib/qadra": servers.env["QADRA_HOME"],
        '"0.0.0.0"': '"127.0.0.1"',
        '"8000"': f'"{servers.port}"',
        ":8000/": f":{servers.port}/",
    }
    for theirs, ours in here.items():
        assert theirs in text
        text = text.replace(theirs, ours)
    return json.loads(text)["services"]


def test_the_compose_file_runs_logs_counts_and_reports_its_health(compose, servers, redis):
    assert compose["worker"]["environment"] == compose["web"]["environment"]
    assert "build" in compose["web"]
    assert not any("image" in service for service in compose.values() if "build" in service)
    servers.env |= compose["web"]["environment"] | {"QADRA_LEASE_SECONDS": "2"}
    web = servers.spawn(*compose["web"]["command"][1:], ready="Qadra is at")
    first = servers.spawn(*compose["worker"]["command"][1:], ready="is ready")
    eventually(lambda: httpx.get(f"{servers.url}/health/ready").status_code == 200)
    run(sys.executable, *compose["web"]["healthcheck"]["test"][2:])
    api, token = servers.member(), open(servers.env["QADRA_METRICS_TOKEN_FILE"]).read().strip()  # noqa: PTH123, SIM115

    def metrics():
        text = httpx.get(f"{servers.url}/metrics", headers={"Authorization": f"Bearer {token}"}).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return text, {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}

    def logged(process):
        return [json.loads(each) for each in process.log.read_text().splitlines() if each.startswith("{")]

    ids = {"X-Request-ID": "r-1", "X-Correlation-ID": "c-1"}
    done = api.run(line(sets(a="{{ word }}")), {"word": "Zebedee"}, headers=ids)
    api.cancel(api.run(line(asks(prompt="Zebedee?"))))
    api.run(graph("start>ask:approved>end", ask=node("Approval")))
    eventually(lambda: metrics()[1]["qadra_executions_ended_total completed"])
    with Service() as service:
        held = api.start(line(node("Http", url=f"{service.url}/held")))
        service.wait_for("/held")
        first.send_signal(signal.SIGKILL)
        service.gate.set()
        second = servers.worker()
        assert api.rested(held)["status"] == "completed"

    expected = {"qadra_executions_ended_total completed": 2, "qadra_executions_ended_total cancelled": 1}
    expected |= {"qadra_takeovers_total": 1, "qadra_executions paused": 1, "qadra_approvals_waiting": 1}
    expected |= {"qadra_step_seconds_count SetState": 1}
    eventually(lambda: expected.items() <= metrics()[1].items(), what=expected)
    text, values = metrics()
    assert min(values[f"qadra_{name}"] for name in ("workers", "approvals_oldest_seconds", "queue_seconds_sum")) > 0
    run(services.program("promtool"), "check", "metrics", input=text)
    assert [httpx.get(f"{servers.url}/metrics", headers=given).status_code for given in ({}, api.headers)] == [401, 403]

    trace = {"request_id": "r-1", "correlation_id": "c-1"}
    assert any((trace | {"status": 202}).items() <= each.items() for each in logged(web))
    assert any((trace | {"execution_id": done["id"]}).items() <= each.items() for each in logged(first))
    everything = "".join(process.log.read_text() for process in (web, first, second))
    assert [secret for secret in ("Zebedee", token, api.token) if secret in everything] == []

    redis.process.send_signal(signal.SIGSTOP)
    ready = httpx.get(f"{servers.url}/health/ready", headers={"Host": "10.1.2.3"}, timeout=30)
    assert (ready.status_code, "redis" in ready.json()["failed"]) == (503, True)
    assert httpx.get(f"{servers.url}/health/live").status_code == 200
    redis.stop(signal.SIGKILL)
    assert api.run(line())["status"] == "completed"


def test_the_image_runs_the_compose_files_command():
    command = json.loads((ROOT / "Dockerfile").read_text().rpartition("CMD ")[2])
    assert ", ".join(command) in (DEPLOY / "compose.yaml").read_text().replace('"', "")


def test_the_alert_rules_fire_when_they_should():
    run(services.program("promtool"), "check", "rules", DEPLOY / "prometheus/alerts.yaml")
    run(services.program("promtool"), "test", "rules", ROOT / "tests/production/alerts.yaml")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_backup_with_a_paused_execution_restores_and_it_finishes(tmp_path, kind):
    (before := tmp_path / "before").mkdir()
    make = Installation.embedded if kind == "sqlite" else Installation.on_postgres
    with Service() as service, make(before) as old, Installation(tmp_path) as new:
        old.serve()
        api = old.member()
        old.quick_json("connection", "add", "crm", service.url, "--header", "X-Key: hunter22")
        call = node("Http", connection="crm", url="/after")
        paused = api.run(line(sets(a=1), asks("name"), call, output={"said": "{{ a }} {{ name }}"}))

        shutil.copytree(before / "home", tmp_path / "home", ignore=shutil.ignore_patterns("qadra.sqlite3*"))
        if kind == "sqlite":
            with closing(sqlite3.connect(before / "home/qadra.sqlite3")) as live:
                live.execute("VACUUM INTO ?", [str(tmp_path / "home/qadra.sqlite3")])
        else:
            new.env["DATABASE_URL"], programs = services.postgres().new_database(), services.postgres().bin
            run(programs / "pg_dump", "--format=custom", "--file", tmp_path / "dump", old.env["DATABASE_URL"])
            run(programs / "pg_restore", "--no-owner", "--dbname", new.env["DATABASE_URL"], tmp_path / "dump")
        old.__exit__()

        new.port = old.port
        new.serve()
        assert api.answer(paused, {"name": "Ann"})["output"] == {"said": "1 Ann"}
        assert [request.headers["X-Key"] for request in service.requests] == ["hunter22"]


class Advisories(StandIn):
    reply = Reply({})

    def respond(self, request):
        return self.reply


def test_the_audit_never_says_passed_without_an_answer(tmp_path):
    (package := tmp_path / "leaky-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: leaky\nVersion: 1.0\n")
    affected = {"package": {"name": "leaky", "ecosystem": "PyPI"}, "ranges": []}

    def audit(url):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHON": sys.executable, "OSV_URL": url}
        command = [ROOT / ".ci/audit", "--path", tmp_path]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout.partition("audit: ")[2].partition(" (")[0]

    with Advisories() as service:
        assert audit(service.url) == (0, "passed")
        service.reply = Reply({"vulns": [{"id": "PYSEC-0000-1", "summary": "A leak", "affected": [affected]}]})
        assert audit(service.url) == (1, "failed")
    assert audit(service.url) == (0, "not run")
