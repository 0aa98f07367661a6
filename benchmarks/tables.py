"""Writing and reading a table of five columns, at two sizes: python -m benchmarks.tables

Reading includes starting the parser's process, and handing its rows back.
"""

import time
from functools import partial

from flows.files import isolation, tables, writing
from flows.graph.rails import Rails

SIZES = (10_000, 100_000)
UNSET = dict.fromkeys(["sheet", "header_row", "decimal", "date_order"])
OPTIONS = tables.TableOptions(**UNSET, encoding="", types={}, max_bytes=Rails().state_bytes)


def invoice(number):
    due = f"2030-{number % 12 + 1:02}-{number % 28 + 1:02}"
    return {"id": f"INV-{number}", "vendor": f"V {number % 977}", "sum": number / 4, "due": due, "code": f"{number:07}"}


def seconds(name, count):
    rows, began = list(map(invoice, range(count))), time.perf_counter()
    content, written = writing.from_rows(name, rows, []), time.perf_counter()
    table = isolation.submit(partial(tables.read, name, content, OPTIONS)).result()
    read = time.perf_counter()
    assert table["rows"] == rows
    return written - began, read - written


for name in ("a.csv", "a.xlsx"):
    small, large = (seconds(name, count) for count in SIZES)
    for action, few, many in zip(("write", "read"), small, large, strict=True):
        print(f"{action} {name}: {many:.1f} s for {SIZES[1]:,} rows, {many / few:.1f} times that for {SIZES[0]:,}")
