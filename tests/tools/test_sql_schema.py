"""What `sql_schema` says of real databases, and the values that only a database's own text can hold."""

import pytest

from qadra import connections
from tests.agents.conftest import ask, told
from tests.tools import databases
from tests.tools.bare import at, use


def described(url, **options):
    """Each table by its name, with its columns by theirs, and the DDL."""
    schema = use("sql_schema", at(url, tables=options.pop("tables", ())), **options)
    tables = {table["name"]: table for table in schema["tables"]}
    for table in tables.values():
        table["columns"] = {column["name"]: column for column in table["columns"]}
    return tables, schema["ddl"]


def values(url, expressions):
    [row] = use("sql_query", at(url), sql=f"SELECT {', '.join(expressions)}")["rows"]
    return dict(zip(expressions, row, strict=True))


@pytest.fixture(scope="module")
def postgres():
    database = databases.new("postgres")
    database.run(f"""
        CREATE TYPE mood AS ENUM ('glad', 'can''t say'); CREATE TYPE place AS (street text, number int);
        CREATE DOMAIN feeling AS mood; CREATE DOMAIN cents AS int CHECK (VALUE >= 0);
        CREATE TYPE rank AS ENUM ('chief');
        CREATE SCHEMA hr; CREATE TABLE hr."Staff" (id int PRIMARY KEY, rank rank);
        CREATE TABLE events (day date PRIMARY KEY) PARTITION BY RANGE (day);
        CREATE TABLE events_rest PARTITION OF events DEFAULT;
        CREATE TABLE orders (
            id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood NOT NULL DEFAULT 'glad', moods feeling[],
            net cents, gross int GENERATED ALWAYS AS (net * 2) STORED, home place, spot point, code varchar(20),
            price numeric(10, 2) CHECK (price > 0), seller int REFERENCES hr."Staff", day date REFERENCES events);
        COMMENT ON TABLE orders IS 'One row a sale.'; COMMENT ON COLUMN orders.net IS E'In cents, */\\n without tax.';
        CREATE VIEW glad AS SELECT id FROM orders; CREATE MATERIALIZED VIEW totals AS SELECT sum(net) FROM orders;
        COMMENT ON COLUMN totals.sum IS 'Renewed at night.';
        CREATE FOREIGN DATA WRAPPER far; CREATE SERVER far FOREIGN DATA WRAPPER far;
        CREATE FOREIGN TABLE rates (rate real) SERVER far;
        CREATE ROLE {database.name} LOGIN; GRANT SELECT (id, mood) ON orders TO {database.name};
        GRANT SELECT ON totals, hr."Staff" TO {database.name}""")
    return database


def test_postgresql_gives_all_that_can_be_queried_with_its_comments_labels_and_types(postgres):
    tables, ddl = described(postgres.url)
    assert {name: table["kind"] for name, table in tables.items()} == {
        "events": "partitioned table",
        "events_rest": "partition",
        "glad": "view",
        "hr.Staff": "table",
        "orders": "table",
        "rates": "foreign table",
        "totals": "materialized view",
    }
    orders = tables["orders"]["columns"]
    assert orders["mood"] == {
        "name": "mood",
        "type": "mood",
        "primary_key": False,
        "references": None,
        "nullable": False,
        "default": "'glad'::mood",
        "generated": False,
        "comment": None,
        "labels": ["glad", "can't say"],
    }
    assert (orders["moods"]["labels"], orders["net"]["comment"]) == (
        ["glad", "can't say"],
        "In cents, */\n without tax.",
    )
    assert [name for name, column in orders.items() if column["generated"]] == ["id", "gross"]
    assert (orders["seller"]["references"], orders["day"]["references"]) == ("hr.Staff.id", "events.day")
    assert {
        "CREATE TYPE mood AS ENUM ('glad', 'can''t say');",
        "CREATE TYPE place AS (street text, number integer);",
        "CREATE DOMAIN cents AS integer CHECK (VALUE >= 0);",
        "CREATE MATERIALIZED VIEW totals (sum BIGINT /* Renewed at night. */);",
        "CREATE TABLE orders /* One row a sale. */ (id INTEGER NOT NULL GENERATED ALWAYS AS IDENTITY, "
        "mood mood NOT NULL DEFAULT 'glad'::mood, moods feeling[], net cents /* In cents, * / without tax. */, "
        "gross INTEGER GENERATED ALWAYS AS (((net)::integer * 2)), home place, spot POINT, code VARCHAR(20), "
        'price NUMERIC(10, 2), seller INTEGER REFERENCES hr."Staff"(id), day DATE REFERENCES events(day), '
        "PRIMARY KEY (id), CHECK (price > 0::numeric));",
    } <= set(ddl.splitlines())


def test_postgresql_gives_nothing_beyond_the_allowlist_or_the_users_rights(postgres):
    tables, ddl = described(postgres.url, tables=["public.orders"])
    assert (list(tables), "Staff" in f"{tables}{ddl}", "chief" in ddl) == (["orders"], False, False)
    tables, _ = described(postgres.url.replace("qadra@", f"{postgres.name}@"))
    assert {name: list(table["columns"]) for name, table in tables.items()} == {
        "orders": ["id", "mood"],
        "totals": ["sum"],
    }
    assert list(described(f"{postgres.url}?options=-csearch_path%3Dhr", tables=["hr.Staff"])[0]) == ["hr.Staff"]


def test_of_a_large_schema_comments_and_labels_find_a_table_and_partitions_crowd_out_none():
    large = databases.new("postgres")
    large.run(
        "CREATE TABLE sales (n int) PARTITION BY LIST (n)",
        "CREATE TYPE state AS ENUM ('overdue'); CREATE TABLE b (s state)",
        *(
            f"CREATE TABLE sales_{n} PARTITION OF sales FOR VALUES IN ({n}); CREATE TABLE t{n} (n int)"
            for n in range(20)
        ),
        "COMMENT ON COLUMN t7.n IS 'The refund, in cents.'",
    )
    assert list(described(large.url, question="Which sales are overdue, with refunds?")[0]) == ["b", "sales", "t7"]


def test_mariadb_gives_comments_labels_and_listed_databases_to_a_user_who_can_only_select():
    shop, other = databases.new("mysql"), databases.new("mysql")
    other.run("CREATE TABLE staff (id INT PRIMARY KEY)")
    shop.run(
        f"""CREATE TABLE orders (
            id INT AUTO_INCREMENT PRIMARY KEY, mood ENUM('Glad', 'can''t, say', 'a\\\\b') NOT NULL DEFAULT 'Glad',
            net DECIMAL(10, 2) COMMENT '100% net.' CHECK (net > 0), gross INT AS (net * 2), token UUID, seller INT,
            FOREIGN KEY (seller) REFERENCES {other.name}.staff (id)) COMMENT 'One row a sale.'""",
        *("CREATE VIEW glad AS SELECT id FROM orders", f"CREATE USER {shop.name}@localhost"),
        *(f"GRANT SELECT ON {each.name}.* TO {shop.name}@localhost" for each in (shop, other)),
    )
    tables, ddl = described(shop.url)
    assert {name: (table["kind"], table["comment"]) for name, table in tables.items()} == {
        "glad": ("view", None),
        "orders": ("table", "One row a sale."),
    }
    assert tables["orders"]["columns"]["mood"]["labels"] == ["Glad", "can't, say", "a\\b"]
    assert ddl.splitlines()[1] == (
        "CREATE TABLE orders /* One row a sale. */ (id INTEGER(11) NOT NULL AUTO_INCREMENT, "
        "mood ENUM('Glad','can''t, say','a\\\\b') NOT NULL DEFAULT 'Glad', net DECIMAL(10, 2) /* 100% net. */, "
        "gross INTEGER(11) GENERATED ALWAYS AS (`net` * 2), token UUID, seller INTEGER(11), PRIMARY KEY (id), "
        "CHECK (`net` > 0));"
    )
    listed = ["glad", f"{shop.name}.orders", staff := f"{other.name}.staff"]
    tables, _ = described(shop.url.replace("root@", f"{shop.name}@"), tables=listed)
    columns = tables[listed[1]]["columns"]
    assert (set(tables), columns["id"]["primary_key"], columns["seller"]["references"]) == (
        set(listed),
        True,
        f"{staff}.id",
    )


def test_the_data_agent_reads_the_comments_and_checks_of_a_sqlite_table(user, model, tmp_path):
    shop = databases.new("sqlite", tmp_path)
    shop.run(
        "CREATE TABLE People (id INTEGER PRIMARY KEY)",
        """CREATE TABLE orders ( -- One row a sale.
            -- Who bought it.
            buyer int REFERENCES people,
            "check" TEXT NOT NULL CHECK ("check" IN ('a, b', ')')), -- How it went.
            gross REAL AS (buyer * 2),
            net DECIMAL(10,2) DEFAULT 0 -- In cents.
        )""",
    )
    connections.save(user.tenant, "shop", shop.url)
    model.replies = ["SELECT count(*) FROM orders", "None."]
    assert ask(user, "data", "How many orders?")["rows"] == [[0]]
    assert (
        'CREATE TABLE orders /* One row a sale. */ (buyer INTEGER REFERENCES "People"(id) /* Who bought it. */, '
        '"check" TEXT NOT NULL /* How it went. */, gross REAL GENERATED ALWAYS AS (…), '
        """net DECIMAL(10, 2) DEFAULT 0 /* In cents. */, CHECK ("check" IN ('a, b', ')')));"""
    ) in told(model, 0)


def test_postgresql_gives_each_value_exactly_whatever_its_date_style(postgres):
    expected = {
        "interval '1 month'": "1 mon",
        "interval '1 year 2 months 3 days 4 hours'": "1 year 2 mons 3 days 04:00:00",
        "interval '-1 hour'": "-01:00:00",
        "interval '36 hours'": "36:00:00",
        "interval '2000000000 days'": "2000000000 days",
        "interval '2 days 3 hours 0.000001 seconds'": "2 days, 3:00:00.000001",
        "interval '0'": "0:00:00",
        "'infinity'::timestamptz": "infinity",
        "'-infinity'::timestamp": "-infinity",
        "'infinity'::date": "infinity",
        "date '0044-03-15 BC'": "0044-03-15 BC",
        "timestamp '0044-03-15 12:00 BC'": "0044-03-15 12:00:00 BC",
        "timestamptz '0044-03-15 12:00Z BC'": "0044-03-15 12:00:00+00 BC",
        "date '12025-01-02'": "12025-01-02",
        "timestamptz '12025-01-02 00:00Z'": "12025-01-02 00:00:00+00",
        "timestamptz '2025-01-02 03:04:05.5+01'": "2025-01-02T02:04:05.500000+00:00",
        "time '24:00'": "24:00:00",
        "timetz '24:00+01'": "24:00:00+01",
        "ARRAY[interval '1 month', NULL]": ["1 mon", None],
        "ARRAY[[date 'infinity', date '2025-01-02']]": [["infinity", "2025-01-02"]],
        "daterange('2025-01-02', 'infinity')": "[2025-01-02, infinity)",
        "ARRAY[int4range(1, NULL), int4range(1, 1)]": ["[1,)", "empty"],
        "'{(,3), [5,7)}'::int4multirange": "{(,3), [5, 7)}",
        "ARRAY['NaN', '-Infinity']::numeric[]": ["NaN", "-Infinity"],
        "'[0.1234567890123456789, 1.5, 2]'::jsonb": ["0.1234567890123456789", 1.5, 2],
        "'[1e400]'::json": ["1E+400"],
    }
    for style in ("ISO", "German"):
        assert values(f"{postgres.url}?options=-cTimeZone%3DUTC -cDateStyle%3D{style}", expected) == expected


def test_mariadb_gives_times_and_zero_dates_as_it_holds_them():
    expected = {
        "time('838:59:59')": "838:59:59",
        "time('-01:00:00.5')": "-01:00:00.5",
        "time('09:00')": "09:00:00",
        "CAST('0000-00-00' AS DATE)": "0000-00-00",
        "CAST('2025-00-00' AS DATETIME)": "2025-00-00 00:00:00",
    }
    assert values(databases.new("mysql").url, expected) == expected
