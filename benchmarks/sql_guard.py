"""Put Spider's queries through the SQL Guard, and run each on an empty database of its schema.

    python benchmarks/sql_guard.py FOLDER

FOLDER holds `tables.json`, and `dev.json` or `dev.jsonl`, from Spider (Yu et al. 2018, CC BY-SA 4.0).
"""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import django


def create(path: Path, schema: dict[str, Any]) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        for place, table in enumerate(schema["table_names_original"]):
            columns = ", ".join(f'"{name}"' for owner, name in schema["column_names_original"] if owner == place)
            if table != "sqlite_sequence":
                database.execute(f'CREATE TABLE "{table}" ({columns})')


def main(folder: Path, scratch: Path) -> int:
    os.environ.update(DJANGO_SETTINGS_MODULE="qadra.settings", QADRA_HOME=str(scratch))
    django.setup()
    from agents.sources.sql import guard, rows, sessions
    from qadra.core.errors import QadraError

    lines = folder / "dev.jsonl"
    cases = (
        [*map(json.loads, lines.read_bytes().splitlines())]
        if lines.exists()
        else json.loads((folder / "dev.json").read_bytes())
    )
    schemas = {schema["db_id"]: schema for schema in json.loads((folder / "tables.json").read_bytes())}
    for name in {case["db_id"] for case in cases}:
        create(scratch / name, schemas[name])
    took, ran = [], 0
    for case in cases:
        try:
            began = time.process_time()
            query = guard.check(case["query"], "sqlite", allowed_tables=schemas[case["db_id"]]["table_names_original"])
            took.append(time.process_time() - began)
            rows.fetch(sessions.session_for(case["db_id"], f"sqlite:///{scratch / case['db_id']}", 5), query, {}, 10)
            ran += 1
        except QadraError as error:
            print(f"{error.message}: {case['query']}")
    print(f"of {len(cases):,} queries, the guard accepted {len(took):,} and the read-only session ran {ran:,}")
    print(f"the guard took a median of {statistics.median(took) * 1000:.2f} ms of CPU")
    return 0 if ran == len(cases) else 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1]), Path(scratch)))
