from tests.agents.conftest import allow, ask, told


def test_it_diagnoses_from_what_answered_and_sees_no_secret(operator, model, tmp_path):
    (tmp_path / "app.log").write_text("ERROR pool exhausted password=hunter2secret\n")
    (gone := tmp_path / "gone.log").write_text("")
    allow(operator, "read_log", "checkout", tmp_path / "app.log")
    allow(operator, "read_log", "payments", gone)
    gone.unlink()
    run = ask(operator, "ops", "Why is checkout slow?")
    assert run["status"] == "completed"
    assert {(step["tool"], step["target"]): step["status"] for step in run["trace"] if step["tool"]} == {
        ("host_snapshot", None): "completed",
        ("read_log", "checkout"): "completed",
        ("read_log", "payments"): "failed",
    }
    for seen in (told(model), str(run["trace"])):
        assert "pool exhausted" in seen
        assert "hunter2secret" not in seen
    assert "read_log payments\nIt could not be read" in told(model)
    assert [error["step"] for error in operator.get(f"/runs/{run['id']}/eval")["errors"]] == [
        "observe read_log payments"
    ]


def test_a_long_log_does_not_crowd_out_a_short_one(operator, model, tmp_path, settings):
    settings.QADRA_AGENT_CONTEXT_CHARACTERS = 3000
    (tmp_path / "a.log").write_text("".join(f"{chr(97 + n % 26) * (20 + n % 50)}\n" for n in range(500)) + "the last\n")
    (tmp_path / "b.log").write_text("disk full\n")
    allow(operator, "read_log", "a", tmp_path / "a.log")
    allow(operator, "read_log", "b", tmp_path / "b.log")
    ask(operator, "ops")
    assert "disk full" in told(model)
    assert "the last" in told(model)
    assert len(told(model)) < 4000


def test_ops_and_the_supervisor_are_for_operators(user, operator):
    assert [agent["name"] for agent in user.get("/agents")["results"]] == ["data", "knowledge"]
    assert len(operator.get("/agents")["results"]) == 4
    ask(user, "ops", expect=403)
    ask(user, "supervisor", expect=403)
    assert 'did you mean "supervisor"' in ask(operator, "supervizor", expect=404)["message"]
