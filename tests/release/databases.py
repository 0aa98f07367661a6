"""Each kind of database, as a test installation uses it: made empty, written out as SQL, restored and counted."""

import sqlite3
import subprocess
from contextlib import closing

import psycopg

from tests import services


class SQLite:
    name = "sqlite"

    def __init__(self, home):
        self.path, self.env = home / "qadra.sqlite3", {}

    def dump(self):
        """Writes the database as SQL. Python's own `iterdump` cannot write out a full-text index."""
        with closing(sqlite3.connect(self.path)) as database:
            kinds = {name: kind for _, name, kind, *_ in database.execute("PRAGMA table_list")}
            tables, rows, others = [], [], []
            for kind, name, sql in database.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL"):
                if kind != "table":
                    others.append(sql)
                elif kinds[name] == "virtual":
                    tables.append(sql)
                elif kinds[name] == "shadow" or name == "sqlite_sequence":  # SQLite makes these, and starts them off
                    rows += [f'DELETE FROM "{name}"', *_inserts(database, name)]
                else:
                    tables += [sql, *_inserts(database, name)]
        # Triggers come last, or the rows would fire them a second time.
        return "".join(f"{statement};\n" for statement in ("BEGIN", *tables, *rows, *others, "COMMIT"))

    def restore(self, sql):
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(sql)

    def count_rows(self):
        with closing(sqlite3.connect(self.path)) as database:
            listed = database.execute("PRAGMA main.table_list").fetchall()
            tables = [name for _, name, kind, *_ in listed if kind != "shadow" and not name.startswith("sqlite_")]
            return _counts(database, tables)


class PostgreSQL:
    name = "postgresql"

    def __init__(self, home):
        self.bin, self.url = services.postgres().bin, services.postgres().new_database()
        self.env = {"DATABASE_URL": self.url}
        with psycopg.connect(self.url) as database:
            if not database.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
                raise services.Missing("pgvector is not installed")

    def dump(self):
        """Writes the database as SQL, less the comments and the lines that only the newest servers understand."""
        command = [self.bin / "pg_dump", "--no-owner", "--no-privileges", "--no-comments", self.url]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split("\n")
        unwanted = ("--", "\\restrict", "\\unrestrict", "SET transaction_timeout")
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(unwanted))

    def restore(self, sql):
        command = [self.bin / "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"]
        subprocess.run([*command, self.url], input=sql, text=True, check=True, stdout=subprocess.DEVNULL)

    def count_rows(self):
        with psycopg.connect(self.url) as database:
            listed = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            return _counts(database, [name for (name,) in listed])


DATABASES = {kind.name: kind for kind in (SQLite, PostgreSQL)}


def _inserts(database, table):
    columns = ", ".join(f'quote("{name}")' for _, name, *_ in database.execute(f'PRAGMA table_info("{table}")'))
    rows = database.execute(f'SELECT {columns} FROM "{table}"')
    return [f'INSERT INTO "{table}" VALUES ({", ".join(row)})' for row in rows]


def _counts(database, tables):
    return {table: database.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] for table in tables}
