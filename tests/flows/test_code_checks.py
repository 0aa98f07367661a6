"""Each warning about code is held against the sandbox itself."""

import json

import pytest
from pydantic_monty import Monty, MontyError

from flows.nodes import code, code_checks
from flows.nodes.registry import graph_of
from tests.flows import sandbox
from tests.graphs import line, node

METHODS = {
    "''": "translate maketrans format_map",
    "(1)": "to_bytes from_bytes",
    "set()": "difference_update intersection_update symmetric_difference_update",
    "datetime.datetime.now()": "isocalendar timetuple",
    "datetime.datetime": "utcnow utcfromtimestamp today",
}
OUTSIDE_ARGUMENTS = {"os.environ": "['A']", "os.urandom": "(1)"}
LACKED = [
    *("import requests", "import uuid", "from urllib.parse import quote", "from collections import OrderedDict"),
    *("import re as r\nr.subn('a', 'b', 'a')", "import re\nre.sub('a', lambda found: 'b', 'a')"),
    *("callable(1)", "IOError", "amount + 1", "import typing\ntyping.TypeVar('T')"),
    *("def rows(): yield 1", "def rows(): yield from []", "a = [1]\ndel a[0]", "try: pass\nexcept* ValueError: pass"),
    *("async def f():\n  async for a in []: pass", "async def f(a):\n  async with a: pass"),
    *("class Late(Exception): pass", "class A(metaclass=type): pass", "class A:\n  @property\n  def b(self): pass"),
    *(f"import datetime\n{value}.{name}()" for value, names in METHODS.items() for name in names.split()),
    *(f"import os\n{name}{OUTSIDE_ARGUMENTS.get(name, '(str(1))')}" for name in sorted(code_checks.OUTSIDE)),
]
OFFERED = [
    "from __future__ import annotations\ndef f(a: Unknown) -> Unknown: return a",
    "import os.path, json as j\nos.path.join('a', j.dumps(1))",
    "from math import *\nsqrt(4)",
    "try:\n  import numpy\nexcept ImportError as error:\n  numpy = error",
    "class A:\n  def translate(self): pass\nclass B(A): pass\nB().translate()",
    "from dataclasses import dataclass\n@dataclass\nclass A:\n  b: int\nmatch {'a': A(1)}:\n  case {**rest}: rest",
    "import json\ndef f(json, open): return json.upper() + open\nf('a', 'b')",
    "import time\ntime.sleep(0)",
]


def warnings(source, **input):
    problems = graph_of(line(node("Code", code=source, input=input))).problems
    assert all(problem.severity == "warning" for problem in problems)
    return [(problem.field, problem.message) for problem in problems]


def test_code_has_a_warning_just_if_the_sandbox_fails_on_it():
    assert {name for names in METHODS.values() for name in names.split()} >= code_checks.LACKED_METHODS
    with Monty() as pool:

        def fails(source):
            with pool.checkout() as session:
                try:
                    session.feed_run(f"{source}\nNone")
                except MontyError:
                    return True
            return False

        for source in (*LACKED, *OFFERED):
            found = [field for field, _ in warnings(f"{source}\ndef main(): pass")]
            assert (found, fails(source)) == ((["code"], True) if source in LACKED else ([], False)), source


def test_the_listed_names_are_those_that_the_sandbox_has():
    listed = json.loads(code_checks.NAMES_FILE.read_text())
    assert listed == sandbox.ask_for_names(), "run `python -m tests.flows.sandbox`"
    manual = (sandbox.ROOT / "docs" / "flows.md").read_text()
    documented = manual.partition("The sandbox has these modules:")[2].split("`")[1].split()
    assert documented == list(listed["modules"])
    assert all(f"`{name}`" in manual for name in code_checks.LACKED_METHODS)


@pytest.mark.parametrize(
    ("signature", "given", "words"),
    [
        ("rows, *, rate", ["rows"], '`main` needs "rate"'),
        ("rows=()", ["row"], 'no parameter "row"; did you mean "rows"?'),
        ("rows, /, **more", ["rows"], "remove the `/`"),
        ("rows, rate=1, **more", ["rows", "other"], None),
    ],
)
def test_main_must_fit_its_input(operator, signature, given, words):
    source, input = f"def main({signature}): return 1", dict.fromkeys(given, 1)
    assert [(field, words in message) for field, message in warnings(source, **input)] == [("input", True)] * bool(
        words
    )
    assert operator.run(line(node("Code", code=source, input=input)))["status"] == ("failed" if words else "completed")


def test_a_sleep_that_is_too_long_is_warned_of_and_never_cut_in_silence(operator, monkeypatch):
    source = "from time import sleep\ndef main():\n  sleep(13)\n  print('awake')"
    assert warnings(source) == [
        ("code", "line 3: it sleeps for 13 s, and code may sleep for only 10 s; use a Wait node")
    ]
    monkeypatch.setattr(code, "SHORTENED_SLEEP", 0.01)
    done = operator.run(line(node("Code", code=source)))
    note = operator.events(done, "node_completed")[1]["data"]["note"]
    assert note == "a sleep was cut to 0.01 s; to wait for longer, use a Wait node\nawake"
