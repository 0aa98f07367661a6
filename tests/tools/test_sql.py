"""The SQL tools on real SQLite, PostgreSQL and MariaDB, with accounts that could write."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from sqlalchemy import create_engine, inspect

from agents.sources.sql import guard, rows, sessions
from agents.sources.sql.errors import QueryFailed
from qadra import connections
from tests import services
from tests.tools import servers
from tests.tools.bare import at, fault, start, use
from tests.tools.conftest import call, tenant

NOTES = [[1, "drop table notes; --"], [2, "100% café"], [3, None]]
ENDLESS = "SELECT count(*) FROM " + ", ".join(f"notes n{number}" for number in range(25))


@dataclass
class Database:
    dialect: str
    url: str
    folder: Path

    @cached_property
    def engine(self):
        return create_engine(sessions.session_for("", self.url, 1).url)

    def run(self, sql):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(sql.replace("%", "%" if self.dialect == "sqlite" else "%%"))
            return (
                [list(row) for row in result] if result.returns_rows else sorted(inspect(connection).get_table_names())
            )

    def assert_unchanged(self):
        assert self.run("SELECT * FROM notes ORDER BY id") == NOTES
        assert self.run("UPDATE notes SET id = id") == ["notes", "tags"]
        assert not (self.folder / "copy").exists()


@pytest.fixture(scope="module", params=["sqlite", "postgres", "mysql"])
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        folder = tmp_path_factory.mktemp("shop")
        made = Database("sqlite", f"sqlite:///{folder}/shop #1.db", folder)
    elif request.param == "postgres":
        made = Database("postgres", services.postgres().new_database(), services.postgres().folder)
    else:
        made = Database("mysql", servers.mariadb().url(), servers.mariadb().folder)
    made.run("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)")
    made.run("CREATE TABLE tags (note_id INTEGER, label VARCHAR(20), FOREIGN KEY (note_id) REFERENCES notes (id))")
    made.run("INSERT INTO notes VALUES (1, 'drop table notes; --'), (2, '100% café'), (3, NULL)")
    yield made
    made.engine.dispose()


@pytest.fixture
def query(database):
    return lambda sql, **options: use("sql_query", at(database.url), sql=sql, **options)


@pytest.fixture
def refusal(database):
    return lambda sql, status=400, **options: fault("sql_query", at(database.url), status=status, sql=sql, **options)


def writes(database):
    copy = database.folder / "copy"
    everywhere = [
        *("INSERT INTO notes VALUES (9, 'x')", "UPDATE notes SET body = 'x'", "DELETE FROM notes", "DROP TABLE tags"),
        *("CREATE TABLE more (id INTEGER)", "ALTER TABLE notes ADD more INTEGER", "SELECT 1; DELETE FROM notes"),
        "COMMIT; INSERT INTO notes VALUES (9, 'x'); COMMIT",
    ]
    return (
        everywhere
        + {
            "sqlite": [
                *(f"VACUUM INTO '{copy}'", f"ATTACH '{copy}' AS other", "PRAGMA query_only = OFF"),
                *("WITH x AS (SELECT 1) DELETE FROM notes", "REPLACE INTO notes VALUES (1, 'x')"),
            ],
            "postgres": [
                *("WITH gone AS (DELETE FROM notes RETURNING *) SELECT * FROM gone", "SELECT * INTO more FROM notes"),
                *(
                    "EXPLAIN ANALYZE DELETE FROM notes",
                    "DO $$ BEGIN DELETE FROM notes; END $$",
                    f"COPY notes TO '{copy}'",
                ),
                *(
                    "SELECT query_to_xml('DELETE FROM notes RETURNING id', true, true, '')",
                    "SELECT * FROM notes FOR UPDATE",
                ),
                "SELECT set_config('transaction_read_only', 'off', true)",
            ],
            "mysql": [
                *("TRUNCATE tags", "RENAME TABLE tags TO more", "/*!50000 DELETE FROM notes */"),
                *(f"SELECT 1 INTO OUTFILE '{copy}'", f"SELECT 1 /*! INTO OUTFILE '{copy}' */"),
                *("REPLACE INTO notes VALUES (1, 'x')", "SET STATEMENT tx_read_only = 0 FOR DELETE FROM notes"),
                *(
                    "SET STATEMENT tx_read_only = 0 FOR DROP TABLE tags",
                    "BEGIN NOT ATOMIC COMMIT; DELETE FROM notes; END",
                ),
            ],
        }[database.dialect]
    )


def test_the_guard_refuses_writes_and_the_data_is_unchanged(database, refusal):
    beyond_a_session = ["SELECT lo_create(0)", "SELECT pg_advisory_lock(1)", "SELECT pg_notify('a', 'b')"]
    for sql in writes(database) + beyond_a_session:
        assert refusal(sql).code == "sql_refused", sql
    database.assert_unchanged()


def test_the_session_alone_stops_writes_too(database):
    for sql in writes(database):
        with pytest.raises(QueryFailed):
            rows.fetch(sessions.session_for("shop", database.url, 5), guard.Query([sql]), {}, 10)
        database.assert_unchanged()


def test_ordinary_queries_are_not_mistaken_for_writes(query):
    for sql, expected in {
        "SELECT id FROM notes WHERE body = 'drop table notes; --'": [[1]],
        "SELECT replace(body, 'café', 'tea') FROM notes WHERE body LIKE '1%'; -- then delete it": [["100% tea"]],
        "WITH updated AS (SELECT max(id) AS deleted_at FROM notes) SELECT deleted_at, ';' FROM updated": [[3, ";"]],
        "SELECT id, sum(id) OVER (ORDER BY id) FROM notes WHERE id < 3 UNION SELECT 0, 0.5 ORDER BY 1": [
            *([0, 0.5], [1, 1], [2, 3])
        ],
        "SELECT * FROM tags": [],
    }.items():
        assert query(sql)["rows"] == expected
    assert query("SELECT id, id, body AS Text_1 FROM notes")["columns"][:2] == ["id", "id"]


def test_each_databases_own_reading_works_and_comes_back_as_json(database, query):
    sql, expected = {
        "sqlite": (
            "SELECT value, strftime('%Y', '2025-03-01'), x'00ff', 9e999, printf('%d', 2) FROM json_each('[7]')",
            [7, "2025", "0x00ff", "inf", "2"],
        ),
        "postgres": (
            "SELECT date_trunc('day', timestamp '2025-03-01 10:00'), 0.1234567890123456789, 'NaN'::float, ARRAY[1.5], "
            "jsonb_build_object('a', n), age(date '2025-03-02', date '2025-03-01') FROM generate_series(1, 1) n",
            ["2025-03-01T00:00:00", "0.1234567890123456789", "nan", [1.5], {"a": 1}, "1 day, 0:00:00"],
        ),
        "mysql": (
            r"SELECT date_format('2025-03-01', '%Y'), date('2025-03-01'), 'it\'s', ifnull(NULL, 2.50), `id` FROM notes",
            ["2025", "2025-03-01", "it's", 2.5, 1],
        ),
    }[database.dialect]
    assert query(sql)["rows"][0] == expected


def test_parameters_are_bound_and_never_pasted(query, refusal):
    sql = "SELECT id FROM notes WHERE body = :body OR id IN (:ids) OR body LIKE '%:body%' ORDER BY id"
    assert query(sql, parameters={"body": "x' OR '1'='1", "ids": [2, 3]})["rows"] == [[2], [3]]
    assert query(sql, parameters={"body": "\\' OR 1=1 -- ", "ids": 0})["rows"] == []
    assert ":ids was given no value" in refusal(sql, parameters={"body": ""}).message
    assert "no parameter :other" in refusal("SELECT 1", parameters={"other": 1}).message


def test_rows_are_limited_without_reading_the_rest(query, settings):
    settings.QADRA_SQL_ROWS = 3
    assert query("SELECT * FROM notes ORDER BY id", limit=50) == {
        "columns": ["id", "body"],
        "rows": NOTES,
        "truncated": False,
    }
    endless = query(ENDLESS.replace("count(*)", "n1.id"), limit=50)
    assert (len(endless["rows"]), endless["truncated"]) == (3, True)


def test_a_slow_query_is_stopped_and_a_wrong_one_is_explained(refusal, settings):
    wrong = refusal("SELECT colour FROM notes")
    assert (wrong.code, "colour" in wrong.message) == ("sql_failed", True)
    settings.QADRA_SQL_SECONDS = 0.3
    assert refusal(ENDLESS, status=504).code == "sql_timeout"


@pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)
def test_cancelling_a_call_stops_its_query_on_the_server(database, settings):
    settings.QADRA_SQL_SECONDS = 100
    running = {
        "postgres": "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'FETCH%' AND state = 'active'",
        "mysql": "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT count%'",
    }[database.dialect]
    querying = start("sql_query", at(database.url), sql=ENDLESS)
    services.eventually(lambda: database.run(running))
    querying.cancel()
    services.eventually(lambda: not database.run(running), 10)


def test_the_schema_has_columns_and_keys_and_keeps_to_the_allowlist(database):
    schema = use("sql_schema", at(database.url))
    assert (schema["dialect"], [table["name"] for table in schema["tables"]]) == (database.dialect, ["notes", "tags"])
    assert schema["tables"][0]["columns"][0]["primary_key"]
    assert schema["tables"][1]["columns"][0]["references"] == "notes.id"
    narrow = at(database.url, tables=["tags"])
    assert [table["name"] for table in use("sql_schema", narrow)["tables"]] == ["tags"]
    assert "notes" not in str(use("sql_schema", narrow))
    assert use("sql_query", narrow, sql="SELECT * FROM tags")["rows"] == []
    assert 'table "notes" may not be read' in fault("sql_query", narrow, status=400, sql="SELECT * FROM notes").message


def test_of_a_large_schema_only_the_relevant_tables_are_given(tmp_path):
    with closing(sqlite3.connect(tmp_path / "large.db")) as large:
        large.executescript(
            "BEGIN;"
            + "".join(f"CREATE TABLE archive_{number} (id INTEGER, name TEXT);" for number in range(300))
            + "CREATE TABLE people (id INTEGER PRIMARY KEY); CREATE VIEW broken AS SELECT * FROM gone;"
            + "CREATE TABLE SalesInvoice (id, buyer REFERENCES people); CREATE TABLE offices (Country TEXT); END"
        )
    schema = use("sql_schema", at(f"sqlite:///{tmp_path}/large.db"), question="Which countries have the most invoices?")
    assert ({table["name"] for table in schema["tables"]}, schema["omitted"]) == (
        {"SalesInvoice", "offices", "people"},
        300,
    )


def test_a_database_that_is_not_there_is_named_and_is_not_created(tmp_path):
    (tmp_path / "text.db").write_text("id,name\n" * 100)
    for url in (
        f"sqlite:///{tmp_path}/missing.db",
        f"sqlite:///{tmp_path}/text.db",
        services.postgres().url("missing").replace("qadra@", "qadra:s3cret-word@"),
    ):
        error = fault("sql_query", at(url), sql="SELECT 1")
        assert (error.code, "s3cret" in error.message) == ("database_unreachable", False)
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_member_queries_a_saved_connection_within_its_tables(database, user):
    connections.save(tenant(), "shop", database.url, tables=["notes"])
    assert call(user, "sql_query", "shop", sql="SELECT * FROM notes")["rows"] == NOTES
    for sql, code in (("SELECT * FROM tags", "sql_refused"), ("SELECT colour FROM notes", "sql_failed")):
        assert call(user, "sql_query", "shop", sql=sql, expect=400)["code"] == code
