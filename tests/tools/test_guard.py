"""The guard alone: nothing here reaches a database."""

from contextlib import suppress

import pytest
from sqlglot import Dialect

from agents.sources.sql import guard
from agents.sources.sql.errors import QueryRefused

DIALECTS = ("sqlite", "postgres", "mysql")


def sent(sql, dialect, **options):
    return "".join(piece if isinstance(piece, str) else "?" for piece in guard.check(sql, dialect, **options).pieces)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("", "is empty"),
        (" -- nothing\n;", "is empty"),
        ("SELECT 'open", "left open"),
        ("SELECT * FROM t WHERE ) x", 'not valid SQL near ")"'),
        ("SELECT 1; SELECT 2", "one statement"),
        ("/* SELECT */ DELETE FROM t", "starts with DELETE"),
        ("FROBNICATE t", "starts with FROBNICATE"),
        ("WITH x AS (SELECT 1) DELETE FROM t", "this is DELETE"),
        ("WITH x AS (UPDATE t SET a = 1 RETURNING a) SELECT * FROM x", "not a query"),
        ("SELECT * FROM t FOR UPDATE", "locking clause"),
        ("SELECT * FROM t WHERE a = ?", ":name"),
        ("SELECT 1 FROM t ORDER BY (SELECT unheard_of(a))", "unheard_of() is not allowed"),
        ("SELECT billing.lower(a) FROM t", "billing.lower() is not allowed"),
        ("SELECT " + "(" * 1000 + "1" + ")" * 1000, "nested too deeply"),
        ("SELECT * FROM t" + " JOIN t" * 40, "too many JOINs"),
        ("SELECT " + "1, " * 50_000 + "1", "longer than 100,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_its_cause(sql, cause, dialect):
    with pytest.raises(QueryRefused) as refusal:
        guard.check(sql, dialect)
    assert cause in refusal.value.message


@pytest.mark.parametrize(
    ("dialect", "names"),
    [
        ("sqlite", "load_extension readfile writefile fts3_tokenizer pragma_table_info"),
        ("mysql", "sleep benchmark load_file get_lock last_insert_id setval nextval sys_exec master_pos_wait"),
        ("postgres", "pg_sleep set_config current_setting pg_advisory_lock pg_notify lo_create lo_export nextval"),
        ("postgres", "query_to_xml table_to_xml ts_stat pg_read_file pg_ls_dir dblink pg_terminate_backend setval"),
    ],
)
def test_functions_that_do_more_than_compute_are_refused_however_they_are_spelt(dialect, names):
    quote = "`" if dialect == "mysql" else '"'
    for name in names.split():
        spellings = [name, name.upper(), f"{quote}{name}{quote}", f"pg_catalog.{name}", f"{name}/**/"]
        for sql in (f"SELECT {place}{spelt}(1)" for spelt in spellings for place in ("", "* FROM ")):
            with pytest.raises(QueryRefused):
                guard.check(sql, dialect)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT (1).pg_sleep"),
        ("postgres", "SELECT x.pg_sleep FROM generate_series(1, 1) x"),
        ("postgres", r'SELECT U&"pg\005fsleep"(1)'),
        ("postgres", "SELECT passwd FROM pg_catalog.pg_shadow"),
        ("mysql", "SELECT * FROM mysql.user"),
        ("mysql", "SELECT 1 /*!50000 , sleep(1) */"),
        ("mysql", "SELECT 1 /*M! , sleep(1) */"),
        ("mysql", "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1"),
        ("mysql", "SELECT @a := 1"),
        ("mysql", "SELECT 1--sleep(1)"),
        ("mysql", "SELECT NEXT VALUE FOR numbers"),
    ],
)
def test_each_databases_own_back_doors_are_shut(dialect, sql):
    with pytest.raises(QueryRefused):
        guard.check(sql, dialect)


def test_whoever_runs_the_installation_can_allow_a_function():
    sql = "SELECT vat(a), billing.net(a) FROM t"
    assert sent(sql, "postgres", extra_functions=["VAT", "billing.net"]) == sql


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("sqlite", "\ufeffSELECT a/* x */FROM t;; -- done", "SELECT a FROM t"),
        ("sqlite", "SELECT a FROM t GROUP /* x */ BY a", "SELECT a FROM t GROUP BY a"),
        ("sqlite", "SELECT ':a', :a, [b c], x'00', .5, 1e3 FROM t", "SELECT ':a', ?, [b c], x'00', .5, 1e3 FROM t"),
        ("postgres", "SELECT a::text, :text::int, b[1:text] FROM t", "SELECT a::text, ?::int, b[1:text] FROM t"),
        (
            "postgres",
            r"SELECT $q$;$q$, E'\'', a ? 'k', a->>'k' FROM t",
            r"SELECT $q$;$q$, E'\'', a ? 'k', a->>'k' FROM t",
        ),
        ("mysql", "SELECT '/*! a */', 1--1 # gone", "SELECT '/*! a */', 1--1"),
        ("mysql", "SELECT a FROM t WHERE b = :end LIMIT :limit", "SELECT a FROM t WHERE b = ? LIMIT ?"),
    ],
)
def test_the_database_gets_the_text_as_it_was_written_less_its_comments(dialect, sql, expected):
    assert sent(sql, dialect) == expected


@pytest.mark.parametrize(
    ("dialect", "columns"),
    [
        (
            "sqlite",
            "count(DISTINCT a) FILTER (WHERE b), group_concat(a, ',' ORDER BY b), iif(a, 1, 2), lower(a ->> 'k')",
        ),
        ("sqlite", "json(a), hex(randomblob(4))"),
        ("postgres", "t.table, float8(a), enum_range(a), pg_size_pretty(pg_total_relation_size('t'))"),
        ("mysql", "t.table, binary(a), st_distance_sphere(point(a, b), c)"),
        ("postgres", "string_agg(DISTINCT a, ',' ORDER BY a), mode() WITHIN GROUP (ORDER BY a), ARRAY(SELECT 1)"),
        ("postgres", "extract(year FROM a), substring(a FROM 2 FOR 1), make_interval(days => 1), a = ANY (b), ceil(a)"),
        ("postgres", "date_part('year', now() AT TIME ZONE 'utc'), position('a' IN b), trim(BOTH 'x' FROM a)"),
        ("mysql", "group_concat(a ORDER BY b SEPARATOR ';'), date_add(a, INTERVAL 1 DAY), timestampdiff(DAY, a, b)"),
        ("mysql", "convert(a USING utf8mb4), if(a, 1, 2), json_object('k', a), MATCH (a) AGAINST ('x'), left(a, 1)"),
    ],
)
def test_functions_with_syntax_of_their_own_are_ordinary(dialect, columns):
    assert sent(sql := f"SELECT {columns} FROM t", dialect) == sql


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_table_allowlist_holds_wherever_a_table_can_stand(dialect):
    for sql in (
        "SELECT * FROM orders AS staff",
        "WITH staff AS (SELECT * FROM orders), b AS (SELECT * FROM staff) SELECT * FROM b UNION SELECT * FROM staff",
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n",
    ):
        guard.check(sql, dialect, allowed_tables=["orders"])
    for sql in (
        "SELECT * FROM staff AS orders",
        "SELECT * FROM hr.orders",
        "SELECT (SELECT max(pay) FROM staff) FROM orders",
        "SELECT * FROM (orders JOIN staff ON 1 = 1)",
        "SELECT * FROM orders WHERE id IN (TABLE staff)",
        "SELECT * FROM (WITH staff AS (SELECT 1) SELECT * FROM staff) a, staff",
        "WITH staff AS (SELECT 1) SELECT * FROM hr.staff",
    ):
        with pytest.raises(QueryRefused):
            guard.check(sql, dialect, allowed_tables=["orders"])


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("sqlite", "SELECT 1 IN staff"),
        ("sqlite", "SELECT 1 IN 'staff'"),
        ("sqlite", "SELECT * FROM 'staff'"),
        ("postgres", "WITH staff AS (SELECT * FROM staff) SELECT * FROM staff"),
        ("postgres", "WITH a AS (SELECT * FROM staff), staff AS (SELECT 1) SELECT * FROM a"),
        ("postgres", 'WITH "STAFF" AS (SELECT 1) SELECT * FROM STAFF'),
        ("postgres", 'SELECT * FROM "Orders"'),
        ("postgres", "SELECT * FROM ONLY staff"),
        ("postgres", "SELECT * FROM ONLY (staff)"),
        ("mysql", "SELECT * FROM Orders"),
    ],
)
def test_a_name_is_resolved_as_its_database_would(dialect, sql):
    with pytest.raises(QueryRefused):
        guard.check(sql, dialect, allowed_tables=["orders"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_argument_of_any_function_escapes_the_guard(dialect):
    """sqlglot drops arguments that it has no use for, and the database would still run them."""
    special = Dialect.get_or_raise(dialect).parser_class.FUNCTION_PARSERS
    assert "CAST" in special
    assert "orders" in sent("SELECT upper('a') FROM orders", dialect, allowed_tables=["orders"])
    missed = []
    for name in (*special, "date_trunc", "to_char", "log", "like", "json_extract_path", "strftime", "date_add"):
        for before, after in ((0, 0), (0, 1), (1, 0), (1, 1), (2, 0), (3, 0)):
            for hidden in ("(SELECT a FROM staff)", "unheard_of(1)"):
                arguments = ", ".join([*["'a'"] * before, hidden, *["'a'"] * after])
                with suppress(QueryRefused):
                    missed.append(sent(f"SELECT {name}({arguments})", dialect, allowed_tables=["orders"]))
    # In PostgreSQL and MySQL a comma is a syntax error there.
    assert [sql for sql in missed if dialect == "sqlite" or not sql.startswith("SELECT POSITION('a',")] == []
