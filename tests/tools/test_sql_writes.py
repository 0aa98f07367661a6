"""`sql_execute` on real SQLite, PostgreSQL and MariaDB."""

from contextlib import closing

import pytest
from django.core.management import call_command

from agents.models.custom_agents import Agent
from agents.sources.sql import write_guard
from agents.sources.sql.errors import QueryRefused
from agents.sources.sql.sessions import base
from qadra import connections
from tests import services
from tests.agents.conftest import ask, told
from tests.graphs import line, node
from tests.tools import databases
from tests.tools.bare import at, fault, start, use
from tests.tools.conftest import approved, call, tenant

NOTES = [[1, "a"], [2, "b"], [3, "c"]]
CHANGE = "UPDATE notes SET body = :body WHERE id = :id"

on_servers = pytest.mark.parametrize("made", ["postgres", "mysql"], indirect=True)


def only_on(*dialects):
    return pytest.mark.parametrize("made", dialects, indirect=True)


@pytest.fixture(scope="module", params=databases.DIALECTS)
def made(request, tmp_path_factory):
    database = databases.new(request.param, tmp_path_factory.mktemp("shop"))
    database.run(
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)",
        "CREATE TABLE tags (note_id INTEGER, FOREIGN KEY (note_id) REFERENCES notes (id) ON DELETE CASCADE)",
    )
    return database


@pytest.fixture
def shop(made):
    made.run("DELETE FROM tags", "DELETE FROM notes", "INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    return made


def notes(shop):
    return shop.run("SELECT * FROM notes ORDER BY id")


def execute(shop, sql, **options):
    return use("sql_execute", at(shop.url), sql=sql, **options)


def failure(shop, sql, status=400, **options):
    return fault("sql_execute", at(shop.url), status=status, sql=sql, **options)


def test_each_kind_of_write_is_committed_with_its_values_bound(shop):
    odd = "x\\'); DROP TABLE notes; -- 100% café :id"
    assert execute(shop, "INSERT INTO notes (id, body) VALUES (:id, :body);", parameters={"id": 4, "body": odd}) == {
        "changed": 1,
        "columns": [],
        "rows": [],
        "truncated": False,
    }
    assert execute(shop, CHANGE, parameters={"id": 1, "body": None})["changed"] == 1
    assert execute(shop, "DELETE FROM notes WHERE id IN (:ids)", parameters={"ids": [2, 3]}, max_rows=2)["changed"] == 2
    assert execute(shop, "DELETE FROM notes WHERE body LIKE 'none%'")["changed"] == 0
    assert notes(shop) == [[1, None], [4, odd]]


def test_a_parameter_may_be_named_as_a_keyword_is(shop):
    sql = "UPDATE notes SET body = :values WHERE id BETWEEN :from AND :key AND body <> :where"
    assert execute(shop, sql, parameters={"values": "x", "from": 2, "key": 3, "where": "c"})["changed"] == 1
    read = use("sql_query", at(shop.url), sql="SELECT body FROM notes WHERE id=:from", parameters={"from": 2})
    assert read["rows"] == [["x"]]


def test_a_write_of_too_many_rows_is_rolled_back_however_it_is_written(shop):
    statements = [
        *("UPDATE notes SET body = 'x'", "UPDATE notes SET body = body", "DELETE FROM notes"),
        *("INSERT INTO notes SELECT id + 10, body FROM notes", "DELETE FROM notes RETURNING id"),
        "INSERT INTO notes VALUES (7, 'x'), (8, 'x'), (9, 'x')",
    ]
    if shop.dialect != "mysql":
        statements += [
            "WITH few AS (SELECT id FROM notes) DELETE FROM notes WHERE id IN (SELECT id FROM few)",
            "UPDATE notes SET body = other.body FROM notes AS other WHERE other.id = 1",
        ]
    for sql in statements:
        error = failure(shop, sql, max_rows=2)
        assert error.code == "too_many_rows", sql
        assert error.message == "the statement would change 3 rows, and max_rows is 2; nothing was changed", sql
    assert notes(shop) == NOTES


def test_an_upsert_counts_each_row_once(shop):
    otherwise = "ON CONFLICT (id) DO UPDATE SET body = excluded.body"
    if shop.dialect == "mysql":
        otherwise = "ON DUPLICATE KEY UPDATE body = VALUES(body)"
    assert execute(shop, f"INSERT INTO notes VALUES (1, 'x') {otherwise}")["changed"] == 1
    two = f"INSERT INTO notes VALUES (2, 'y'), (4, 'z') {otherwise}"
    assert (failure(shop, two).code, execute(shop, two, max_rows=2)["changed"]) == ("too_many_rows", 2)
    skipping = (
        "INSERT IGNORE INTO notes {}" if shop.dialect == "mysql" else "INSERT INTO notes {} ON CONFLICT DO NOTHING"
    )
    assert execute(shop, skipping.format("VALUES (1, 'no'), (5, 'v')"))["changed"] == 1
    assert notes(shop) == [[1, "x"], [2, "y"], [3, "c"], [4, "z"], [5, "v"]]


def test_returning_gives_rows_up_to_the_limit_and_all_are_written(shop, settings):
    inserted = execute(shop, "INSERT INTO notes VALUES (4, 'd') RETURNING id, upper(body) AS loud")
    assert inserted == {"changed": 1, "columns": ["id", "loud"], "rows": [[4, "D"]], "truncated": False}
    assert execute(shop, "DELETE FROM notes WHERE id = 9 RETURNING id")["columns"] == ["id"]
    settings.QADRA_SQL_ROWS = 1
    deleted = execute(shop, "DELETE FROM notes RETURNING id", max_rows=4)
    assert (deleted["changed"], len(deleted["rows"]), deleted["truncated"], notes(shop)) == (4, 1, True, [])


def test_a_result_that_cannot_be_kept_rolls_its_write_back(shop, rails):
    rails(state_bytes=100)
    error = failure(shop, "INSERT INTO notes VALUES (4, :body) RETURNING body", parameters={"body": "x" * 200})
    assert (error.message.endswith("nothing was changed"), notes(shop)) == (True, NOTES)


def test_a_write_that_the_database_refuses_is_a_plain_failure(shop):
    for sql in ("INSERT INTO notes VALUES (4, 'd'), (1, 'again')", "INSERT INTO tags VALUES (9)", "DELETE FROM gone"):
        error = failure(shop, sql, max_rows=5)
        assert (error.code, error.message.endswith("; nothing was changed")) == ("sql_failed", True), sql
    assert notes(shop) == NOTES


@only_on("sqlite", "postgres")
def test_rows_that_foreign_keys_and_triggers_change_are_counted(shop):
    shop.run("INSERT INTO tags VALUES (1), (1)", "CREATE TABLE moves (id INTEGER PRIMARY KEY)")
    assert "would change 3 rows" in failure(shop, "DELETE FROM notes WHERE id = 1").message
    wipe = "DELETE FROM notes;"
    shop.run(
        f"CREATE TRIGGER wipe AFTER INSERT ON moves BEGIN {wipe} END"
        if shop.dialect == "sqlite"
        else f"CREATE FUNCTION wipe() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {wipe} RETURN NULL; END'; "
        "CREATE CONSTRAINT TRIGGER wipe AFTER INSERT ON moves INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wipe()"
    )
    assert "would change 6 rows" in failure(shop, "INSERT INTO moves VALUES (1)").message
    assert execute(shop, "DELETE FROM notes WHERE id = 1", max_rows=3)["changed"] == 3
    assert (notes(shop), shop.run("SELECT * FROM tags")) == (NOTES[1:], [])


@only_on("sqlite", "postgres")
def test_a_constraint_that_fails_only_at_the_end_is_a_plain_failure(shop):
    shop.run("CREATE TABLE pins (note_id INTEGER REFERENCES notes (id) DEFERRABLE INITIALLY DEFERRED)")
    assert failure(shop, "INSERT INTO pins VALUES (9)").code == "sql_failed"
    assert shop.run("SELECT * FROM pins") == []


@only_on("mysql")
def test_mysql_refuses_a_table_that_cannot_roll_back_and_admits_what_a_trigger_left_there(shop):
    shop.run(
        *("CREATE TABLE diary (id INTEGER) ENGINE=MyISAM", "CREATE VIEW journal AS SELECT * FROM diary"),
        "CREATE TABLE moves (id INTEGER PRIMARY KEY)",
        "CREATE TRIGGER noted AFTER INSERT ON moves FOR EACH ROW INSERT INTO diary VALUES (NEW.id)",
    )
    assert "uses the engine MyISAM" in failure(shop, "INSERT INTO diary VALUES (1), (2)").message
    assert "is a view" in failure(shop, f"INSERT INTO {shop.name}.journal VALUES (1), (2)").message
    assert shop.run("SELECT * FROM diary") == []
    for values in ("(1), (2)", "(1), (1)"):
        assert failure(shop, f"INSERT INTO moves VALUES {values}", status=502).code == "outcome_unknown"


@on_servers
def test_a_lost_reply_leaves_the_outcome_unknown_only_at_the_commit(shop):
    arguments = {"sql": CHANGE, "parameters": {"id": 1, "body": "x"}}
    with databases.losing_reply(shop.url, b"UPDATE notes") as url:
        error = fault("sql_execute", at(url), **arguments)
    assert (error.code, error.message.endswith("nothing was changed")) == ("database_unreachable", True)
    assert notes(shop) == NOTES
    with databases.losing_reply(shop.url, b"COMMIT\0" if shop.dialect == "postgres" else b"\3COMMIT") as url:
        assert fault("sql_execute", at(url), **arguments).code == "outcome_unknown"
    assert notes(shop)[0] == [1, "x"]


@on_servers
def test_a_server_that_falls_silent_is_cut_off(shop, settings, monkeypatch):
    settings.QADRA_SQL_SECONDS = 0.2
    monkeypatch.setattr(base, "GRACE_SECONDS", 0.1)
    with databases.losing_reply(shop.url, b"DELETE FROM notes", stays_open=True) as url:
        assert fault("sql_execute", at(url), status=504, sql="DELETE FROM notes", max_rows=3).code == "sql_timeout"
    assert notes(shop) == NOTES


@on_servers
def test_a_write_that_waits_for_a_lock_ends_with_its_time_or_a_cancel_and_is_never_committed(shop, settings):
    waiting = {
        "postgres": "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'UPDATE notes SET body = $1%'",
        "mysql": "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'UPDATE notes%'",
    }[shop.dialect]
    with closing(shop.connect()) as other:
        other.cursor().execute("BEGIN")
        other.cursor().execute("SELECT * FROM notes FOR UPDATE")
        writing = start("sql_execute", at(shop.url), sql=CHANGE, parameters={"id": 1, "body": "x"})
        services.eventually(lambda: shop.run(waiting))
        writing.cancel()
        services.eventually(lambda: not shop.run(waiting), 10)
        settings.QADRA_SQL_SECONDS = 0.2
        assert failure(shop, CHANGE, status=504, parameters={"id": 1, "body": "x"}).code == "sql_timeout"
    assert notes(shop) == NOTES


@on_servers
def test_a_url_that_the_driver_refuses_is_a_plain_failure(shop):
    assert fault("sql_execute", at(f"{shop.url}?colour=red"), sql="DELETE FROM notes").code == "database_unreachable"


@only_on("postgres")
def test_writes_through_pgbouncer_are_counted_one_by_one(shop):
    pooled = at(services.pgbouncer().before(shop.url))
    assert [use("sql_execute", pooled, sql=f"DELETE FROM notes WHERE id = {n}")["changed"] for n in (1, 2, 3)] == [
        1
    ] * 3


REFUSED = {
    "": {
        "SELECT 1": "starts with SELECT",
        "DROP TABLE notes": "starts with DROP",
        "TRUNCATE notes": "starts with TRUNCATE",
        "MERGE INTO notes USING tags ON true WHEN MATCHED THEN DELETE": "starts with MERGE",
        "WITH a AS (SELECT 1) SELECT * FROM a": "this is SELECT",
        "DELETE FROM notes; COMMIT": "one statement",
        "REPLACE INTO notes VALUES (1, 'x')": "REPLACE deletes rows",
        "WITH gone AS (DELETE FROM tags RETURNING 1) UPDATE notes SET id = 1": "not a query",
        "UPDATE notes, tags SET body = 'x'": "only one table",
        "UPDATE notes JOIN tags ON true SET body = 'x'": "only one table",
        "DELETE tags FROM notes": "only one table",
        "DELETE FROM notes, tags USING notes JOIN tags": "only one table",
        "INSERT INTO staff VALUES (1)": '"staff" may not be written',
        "UPDATE hr.notes SET id = 1": '"hr.notes" may not be written',
        "UPDATE staff AS notes SET id = 1": '"staff" may not be written',
        "WITH staff AS (SELECT 1) DELETE FROM staff": '"staff" may not be written',
        "INSERT INTO notes SELECT * FROM staff": '"staff" may not be read',
        "INSERT INTO notes TABLE staff": "in place of TABLE",
        "UPDATE notes SET body = (SELECT pay FROM staff)": '"staff" may not be read',
        "UPDATE notes SET body = pay FROM staff": '"staff" may not be read',
        "DELETE FROM notes USING staff": '"staff" may not be read',
        "DELETE FROM notes RETURNING (SELECT pay FROM staff)": '"staff" may not be read',
        "INSERT INTO notes VALUES (1) ON CONFLICT (id) DO UPDATE SET id = (SELECT 1 FROM staff)": "may not be read",
        "INSERT INTO notes VALUES (unheard_of(1))": "unheard_of() is not allowed",
        "DELETE FROM notes RETURNING unheard_of(id)": "unheard_of() is not allowed",
        "DELETE FROM notes RETURNING id INTO other": "INTO belongs only after INSERT",
        "INSERT notes SELECT 1 INTO other": "INTO belongs only after INSERT",
        "DELETE FROM notes WHERE id = ?": ":name",
    },
    "sqlite": {
        "INSERT OR REPLACE INTO notes VALUES (1, 'x')": "REPLACE deletes rows",
        "update or replace notes SET id = 1": "REPLACE deletes rows",
    },
    "postgres": {"UPDATE notes SET id = nextval('other')": "nextval() is not allowed"},
    "mysql": {
        "UPDATE LOW_PRIORITY staff SET id = 1": "leave out LOW_PRIORITY",
        "DELETE FROM notes /*!50000 WHERE id = 1 */": "such a comment",
        "INSERT INTO notes SELECT * FROM notes ON DUPLICATE KEY UPDATE id = 1": "cannot count",
    },
}


@pytest.mark.parametrize("dialect", databases.DIALECTS)
def test_the_guard_takes_one_write_to_one_listed_table_and_names_what_else_it_finds(dialect):
    for sql, cause in (REFUSED[""] | REFUSED[dialect]).items():
        with pytest.raises(QueryRefused) as refusal:
            write_guard.check(sql, dialect, allowed_tables=["notes", "tags"])
        assert cause in refusal.value.message, sql
    catalogue = {"sqlite": "sqlite_sequence", "postgres": "pg_catalog.pg_class", "mysql": "sys.sys_config"}[dialect]
    with pytest.raises(QueryRefused, match="may not be written"):
        write_guard.check(f"DELETE FROM {catalogue}", dialect)
    ordinary = "INSERT INTO log (id, body) VALUES (DEFAULT, replace(:body, 'insert into', vat(1)))"
    assert write_guard.check(ordinary, dialect, allowed_tables=["log"], extra_functions=["vat"]).text == ordinary


@only_on("sqlite")
def test_a_flow_writes_once_its_statement_has_been_read_and_approved(shop, operator, approver):
    call_command("connection", "add", "shop", shop.url, "--writable", "--table", "notes")
    arguments = {"sql": f"{CHANGE} -- only a test", "parameters": {"id": 2, "body": "{{ text }}"}}
    paused = operator.run(line(node("Tool", tool="sql_execute", target="shop", arguments=arguments)), {"text": "x\ny"})
    [request] = approver.get("/approvals?status=pending")["results"]
    assert request["effect"] == (
        f'Change at most 1 row of "notes" in the database "shop" ({shop.url}), '
        "with exactly this statement and these values."
    )
    assert request["details"] == {
        "Database": f"shop ({shop.url})",
        "Statement": CHANGE,
        "Values": ":id = 2",
        "Value of :body": "x\ny",
        "Row limit": "It is rolled back if it would change more than 1 row.",
    }
    assert notes(shop) == NOTES
    approver.post(f"/approvals/{request['id']}/approve")
    operator.until(paused, lambda execution: execution["status"] == "completed")
    assert notes(shop)[1] == [2, "x\ny"]


@only_on("sqlite")
def test_nobody_is_asked_to_approve_what_the_guard_refuses(shop, operator):
    connections.save(tenant(), "shop", shop.url, tables=["notes"], options={"writable": True})
    for arguments in ({"sql": "DELETE FROM tags"}, {"sql": "DROP TABLE notes"}, {"sql": CHANGE}):
        request = {"tool": "sql_execute", "target": "shop", "arguments": arguments}
        assert operator.post("/approvals", request, expect=400)["code"] == "sql_refused"
        assert operator.run(line(node("Tool", **request)))["status"] == "failed"
    assert operator.get("/approvals")["results"] == []


@only_on("sqlite")
def test_an_agent_is_told_of_a_refusal_and_nobody_is_asked(shop, operator, model):
    connections.save(tenant(), "shop", shop.url, options={"writable": True})
    Agent.objects.create(tenant=tenant(), name="clerk", instructions="Keep the notes.", tools=["sql_execute"])
    model.replies = [[("sql_execute", {"target": "shop", "sql": "DROP TABLE notes"})], "I may not."]
    assert ask(operator, "clerk", "Tidy up.")["answer"] == "I may not."
    assert ("starts with DROP" in told(model), operator.get("/approvals")["results"]) == (True, [])


@only_on("sqlite")
def test_only_an_approved_call_of_this_tool_on_a_writable_connection_writes(shop, operator, approver, user):
    connections.save(tenant(), "shop", shop.url, options={"writable": True})
    connections.save(tenant(), "report", shop.url)
    one = {"sql": "DELETE FROM notes WHERE id = 1"}
    approval = approved(operator, approver, agent=None, tool="sql_execute", target="shop", arguments=one)
    for who, tool, target, more, code in (
        (operator, "sql_execute", "shop", {}, "approval_required"),
        (operator, "sql_execute", "shop", {"approval_id": approval, "max_rows": 9}, "approval_mismatch"),
        (operator, "sql_execute", "shop", {"agent": "data"}, "tool_refused"),
        (operator, "sql_execute", "shop", {"agent": "assistant"}, "tool_refused"),
        (user, "sql_execute", "shop", {"approval_id": approval}, "tool_refused"),
        (operator, "sql_execute", "report", {}, "target_refused"),
        (operator, "sql_execute", "demo", {}, "target_refused"),
    ):
        assert call(who, tool, target, expect=403, **one, **more)["code"] == code
    assert (call(operator, "sql_query", "shop", expect=400, **one)["code"], notes(shop)) == ("sql_refused", NOTES)
    assert call(operator, "sql_execute", "shop", approval_id=approval, **one)["changed"] == 1
    call_command("tool", "set", "sql_execute", "--approval", "arguments.max_rows > 1")
    assert call(operator, "sql_execute", "shop", sql="DELETE FROM notes", max_rows=2, expect=403)
    assert call(operator, "sql_execute", "shop", sql="DELETE FROM notes WHERE id = 2")["changed"] == 1
