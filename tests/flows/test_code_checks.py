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
    "datetime.datetime.now()": "isocalendar timetuple utctimetuple",
    "re.match('a', 'a')": "lastgroup lastindex",
    "re.compile('a')": "groupindex subn __dict__",
    "datetime.datetime": "utcnow utcfromtimestamp today fromisocalendar",
}
OUTSIDE_ARGUMENTS = {"os.environ": "['A']", "os.urandom": "(1)", "os.rename": "('a', 'b')", "os.replace": "('a', 'b')"}
OPTIONS = code_checks.LACKED_OPTIONS
LACKED = [
    *("import requests", "import uuid", "from urllib.parse import quote", "from collections import OrderedDict"),
    *("import re as r\nr.subn('a', 'b', 'a')", "import re\nre.sub('a', lambda found: 'b', 'a')"),
    *("callable(1)", "IOError", "amount + 1", "import typing\ntyping.TypeVar('T')"),
    *("def rows(): yield 1", "def rows(): yield from []", "a = [1]\ndel a[0]", "try: pass\nexcept* ValueError: pass"),
    *("async def f():\n  async for a in []: pass", "async def f(a):\n  async with a: pass"),
    *("class Late(Exception): pass", "class A(metaclass=type): pass", "class A:\n  @property\n  def b(self): pass"),
    *(f"import datetime, re\n{value}.{name}()" for value, names in METHODS.items() for name in names.split()),
    *(f"import os\n{name}{OUTSIDE_ARGUMENTS.get(name, '(str(1))')}" for name in sorted(code_checks.OUTSIDE)),
    *("next(a for a in [1])", "next(zip([1]))", "next(enumerate([1]))", "next(reversed([1]), None)"),
    *("import re\nnext(re.finditer('a', 'a'))", "d = {'a': 1}\nmax(d, key=d.get)", "['a'].sort(key=str.lower)"),
    *("list(map(str.strip, ['a']))", "list(map('{}'.format, [1]))", "set.union({1}, {2})", "ValueError('a', 1)"),
    *(
        "import re\nre.compile('a').sub(lambda m: 'b', 'a')",
        "import re\ndef f(m): pass\nre.sub('a', repl=f, string='a')",
    ),
    *("'a'.encode('latin-1')", "b'a'.decode(encoding='utf-8-sig')", "class A:\n  class B: pass", "class A: b = c = 1"),
    *("from collections import defaultdict\nclass A(defaultdict): pass", "try: import uuid\nexcept ValueError: pass"),
    *(f"import json\n{name}('1', {option}=None)" for name in ("json.loads", "json.dumps") for option in OPTIONS[name]),
    *(
        f"import dataclasses\n@{name}({each}=True)\nclass A: b: int"
        for name in OPTIONS
        if "class" in name
        for each in OPTIONS[name]
    ),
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
    "next(iter(a for a in [1])), next(map(str, [1])), dict.fromkeys([1]), bytes.maketrans(b'a', b'b'), str.__name__",
    "class A:\n  'An A.'\n  b = 1\n  def get(self, c): return c\nmax([1], key=A().get)",
    "import os\nmax(['a'], key=os.path.split), 'a'.encode('UTF8'), 'a'.encode('utf-16-le')",
    "import re\ndef b(): pass\ndef f(b): return re.sub('a', b, 'a')\nf('b')",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n  import pandas",
    "try:\n  import json\nexcept ImportError:\n  import simplejson as json\njson.dumps(1)",
    "import datetime\ndef f():\n  from datetime import datetime\n  return datetime.now()\nf()",
    "from dataclasses import dataclass\n@dataclass(frozen=True, order=False)\nclass A: b: int",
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


def test_a_name_is_compared_with_the_others_once_and_only_the_first_few_are(monkeypatch):
    compared = []
    monkeypatch.setattr(code_checks, "did_you_mean", lambda name, known, cutoff: compared.append(name) or "")
    assert len(warnings("def main(): return " + "a, b, c, d, e, " * 50)) == 5
    assert len(compared) == code_checks.MAX_HINTS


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
