"""`qadra` as people and scripts run it."""

import json
import os
import pty
import signal
import subprocess
from datetime import UTC, datetime

import pytest

from tests.graphs import asks, graph, line, node, sets
from tests.installation import Installation
from tests.services import eventually
from tests.standins.service import Service


def test_a_flow_runs_with_no_set_up_pauses_and_is_answered_by_a_later_process(tmp_path):
    qadra = Installation(tmp_path)
    done = qadra.run("flow", "run", "expense-review", "--json", expect=3)
    paused = json.loads(done.stdout)
    assert "over_limit" in done.stderr
    assert "Hotel" in qadra.run("flow", "show", paused["id"]).stdout
    assert (
        '"approved" must be true or false'
        in qadra.run("flow", "answer", paused["id"], "--input", '{"approved": 3}', expect=2).stderr
    )
    answered = qadra.json("flow", "answer", paused["id"], "--input", f"@{qadra.write('a.json', {'approved': True})}")
    assert answered["output"] == {"approved": True, "total": 537.3, "flagged": ["Hotel, one night"], "comment": ""}


def test_answers_are_used_in_order_and_a_failure_exits_with_1(embedded):
    path = embedded.folder / "with-bom-and-crlf.json"
    flow = graph("start>a>b>n3", a=asks("a"), b=asks("b"), n3=node("Fail", message="{{ a }}{{ b }}"))
    path.write_text(json.dumps(flow, indent=1), encoding="utf-8-sig", newline="\r\n")
    failed = embedded.json("flow", "run", path, "--answer", '{"a": "1"}', "--answer", '{"b": "2"}', expect=1)
    assert failed["error"] == 'node "n3": 12'


def test_answering_a_child_runs_its_parent_onward_too(embedded):
    paused = embedded.json("flow", "run", embedded.write("f.json", line(node("SubFlow", flow=line(asks())))), expect=3)
    embedded.run("flow", "answer", paused["waiting"][0]["execution_id"])
    assert embedded.quick_json("flow", "show", paused["id"])["status"] == "completed"


def test_resuming_takes_the_way_of_a_question_that_expired_meanwhile(embedded):
    flow = embedded.write("f.json", graph("start>ask:expired>end", ask=asks(expires_seconds=3)))
    paused = embedded.json("flow", "run", flow, expect=3)
    eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(paused["waiting"][0]["expires_at"]))
    assert embedded.json("flow", "resume", paused["id"])["status"] == "completed"


def test_a_failure_is_retried_on_a_mended_file_or_forked_with_other_state(embedded):
    broken, mended = (embedded.write(f"{by}.json", line(sets(share=f"{{{{ 6 / {by} }}}}"))) for by in ("n", "2"))
    failed = embedded.json("flow", "run", broken, "--input", '{"n": 0}', expect=1)
    assert embedded.json("flow", "retry", failed["id"], "--file", mended)["output"]["share"] == 3
    assert embedded.json("flow", "fork", failed["id"], "--node", "n1", "--state", '{"n": 3}')["output"]["share"] == 2


def test_questions_are_asked_at_a_terminal(embedded):
    ours, theirs = pty.openpty()
    os.write(ours, b"perhaps\nn\nToo dear\n")
    command = [*embedded.program, "flow", "run", "expense-review"]
    done = subprocess.run(command, env=embedded.env, stdin=theirs, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("Pay it? (y/n)", "must be true or false", '"comment": "Too dear"'))


def test_a_broken_file_gets_its_line_or_its_node(embedded):
    (embedded.folder / "broken.json").write_text('{\n"nodes": [\n}')
    assert "broken.json: not valid JSON: line 3" in embedded.run("flow", "run", "broken.json", expect=2).stderr
    assert 'node "n1"' in embedded.run("flow", "check", embedded.write("f.json", line(node("Nope"))), expect=2).stdout


def test_a_flow_survives_import_and_export(embedded):
    content = {
        "format": 1,
        "name": "é",
        "description": "d",
        "run_roles": ["a"],
        "is_tool": False,
        "flow_data": {**line(), "x": 1},
    }
    path = embedded.write("f.json", content)
    assert [embedded.quick_json("flow", "import", path)["version"] for _ in range(2)] == [1, 1]
    assert content.items() <= embedded.quick_json("flow", "export", "é").items()
    assert [flow["name"] for flow in embedded.quick_json("flow", "list")["results"]] == ["é"]


def test_after_ctrl_c_an_execution_is_resumed(embedded):
    with Service() as service:
        process = embedded.spawn("flow", "run", embedded.write("f.json", line(node("Http", url=f"{service.url}/held"))))
        service.wait_for("/held")
        process.send_signal(signal.SIGINT)
        assert eventually(process.poll) == 130
        service.gate.set()
        assert embedded.json("flow", "resume", process.log.read_text().split()[-1])["status"] == "completed"


def test_members_tokens_and_connections_are_managed_without_showing_secrets(embedded):
    token = embedded.run("token", "create", "ann", "--role", "operator", "--tenant", "acme").stdout
    assert token.split() == [token.strip()]
    own = ("--tenant", "acme")
    embedded.quick_json("connection", "add", "crm", "https://u:hunter2@crm.example/v1", "--header", "K: hunter2", *own)
    assert embedded.quick_json("token", "revoke", token.strip(), *own)["revoked_at"]
    listed = str([embedded.quick_json(kind, "list", *own) for kind in ("user", "token", "connection")])
    assert ("crm.example" in listed, "hunter2" in listed, token.strip() in listed) == (True, False, False)
    assert any(b"crm.example" in path.read_bytes() for path in (embedded.folder / "home").glob("qadra.sqlite3*"))
    assert not any(b"hunter2" in path.read_bytes() for path in (embedded.folder / "home").glob("qadra.sqlite3*"))


@pytest.mark.parametrize(("name", "value"), [("QADRA_MAX_STEPS", "many"), ("DATABASE_URL", "mysql://x")])
def test_a_bad_setting_is_named(embedded, name, value):
    embedded.env[name] = value
    assert name in embedded.run("flow", "list", expect=2).stderr
