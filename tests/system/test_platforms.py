"""Qadra on machines unlike the one that runs the tests, each imitated in a real process."""

import json
import os

import httpx

from tests.graphs import line, node, sets

TEXT = "é ✓ 東京 🙂"

BUSY_AT_EXIT = """
import asyncio.selector_events, threading, time

Loop = asyncio.selector_events.BaseSelectorEventLoop
wake = Loop._write_to_self

def wake_and_lose_the_processor(loop):
    wake(loop)
    if isinstance(threading.current_thread(), threading._DummyThread) and not threading.main_thread().is_alive():
        for _ in range(500):
            time.sleep(0.001)

Loop._write_to_self = wake_and_lose_the_processor
"""
"""Once the process is ending, a thread that Python did not start is held up just after it wakes an event loop."""


def imitate(qadra, code):
    """Run this code at the start of each of the installation's processes."""
    (qadra.folder / "sitecustomize.py").write_text(code)
    qadra.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(qadra.folder), qadra.env.get("PYTHONPATH")]))


def test_qadra_serves_and_searches_by_keyword_without_the_modules_that_some_platforms_lack(embedded):
    imitate(embedded, "import sys; sys.modules.update(resource=None, fastembed=None)")
    embedded.serve()
    assert httpx.get(f"{embedded.url}/login/").status_code == 200
    api = embedded.member()
    added = api.post("/knowledge/documents?wait=30", {"title": "Tea", "text": "Oolong steeps for three minutes."})
    assert "on an Intel Mac it needs Python 3.13 or earlier" in added["warning"]
    found = api.post("/knowledge/search", {"query": "oolong"})
    assert [hit["title"] for hit in found["results"]] == ["Tea"]


def test_an_output_encoding_that_lacks_characters_changes_neither_the_exit_code_nor_printed_json(embedded):
    embedded.env["PYTHONIOENCODING"] = "cp1252"
    flow = embedded.write("f.json", line(sets(text=TEXT)))
    steps, _, output = embedded.run("flow", "run", flow).stdout.partition(")\n{")
    assert steps.startswith("+ start\n")
    assert json.loads("{" + output) == {"text": TEXT}
    assert embedded.json("flow", "run", flow)["output"] == {"text": TEXT}


def test_a_flow_with_code_exits_as_usual_on_a_busy_machine(embedded):
    imitate(embedded, BUSY_AT_EXIT)
    flow = embedded.write("f.json", line(node("Code", code="def main(): return 1")))
    assert embedded.json("flow", "run", flow)["output"] == {"n1": 1}
