"""Tenant A works, and tenant B should not notice.

While A's work lasts, B runs a flow again and again, and waits for each through the API. Its steps use every pool that A
does: SetState, Code, a POST and a query of the demo database. The figure is B's slowest run. None may fail, and no POST
may be sent twice.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from benchmarks.bounds import filling
from benchmarks.harness import service
from benchmarks.harness.lab import timed
from benchmarks.harness.table import at_most
from benchmarks.speed.flows import ADD, SHORT
from tests.graphs import doubling, graph, line, node
from tests.services import eventually
from tests.standins.model import ModelServer

WATCHED_SECONDS = 12
PAUSE_SECONDS = 0.1
UNFINISHED = ("pending", "running")
SETTINGS = {"QADRA_RATE_LIMIT": "1000000/min", "QADRA_EMBEDDING_MODEL": "off"}
ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"
BUSY = "import time\ndef main():\n    until = time.time() + 2\n    while time.time() < until:\n        pass"


def query(sql):
    return node("Tool", tool="sql_query", target="demo", arguments={"sql": sql})


def mapped(count, inner):
    return line(node("Map", items=f"range({count}) | list", concurrency=count, flow=line(inner, output={})), output={})


def side_by_side(count, each):
    names = [f"n{number}" for number in range(count)]
    return graph(
        " ".join(f"start>{name}>end" for name in names), **dict.fromkeys(names, each), end=node("End", output={})
    )


class Neighbours:
    def __init__(self, qadra, outside, of_b):
        self.qadra, self.outside, self.a, self._of_b = qadra, outside, qadra.api, of_b
        self.b = qadra.member("bea", tenant="b")
        code, post = node("Code", code="def main():\n    return 1"), node("Http", method="POST", url=f"{of_b.url}/b")
        self._flow, self._runs = self.b.save(line(ADD, code, post, query("SELECT 1"))), 0
        self._alone = median(self._run() for _ in range(5))

    def beside(self, work, is_done):
        """The line for B's runs until `is_done` says so."""
        waits = [self._run()]
        while not is_done():
            time.sleep(PAUSE_SECONDS)
            waits.append(self._run())
        assert (posts := self._of_b.counts("b")["received"]) == self._runs, f"{self._runs} runs sent {posts} POSTs"
        result = f"**{max(waits):.2f} s**; median {median(waits):.2f} of {len(waits)}, alone {self._alone:.2f}"
        return at_most(work, f"{result}; {self.qadra.memory.peak:,.0f} MB", max(waits), 1)

    def beside_flow(self, work, flow, *, ends_as=None):
        """Without `ends_as`, A's execution must outlast the watch."""
        execution, until = self.a.start(flow), time.monotonic() + WATCHED_SECONDS

        def status():
            [listed] = self.a.get(f"/flows/executions?detail=brief&flow={execution['flow_id']}")["results"]
            return listed["status"], listed["error"]

        found = self.beside(work, lambda: status()[0] not in UNFINISHED if ends_as else time.monotonic() > until)
        assert status()[0] == (ends_as or "running"), status()
        return found

    def _run(self):
        self._runs += 1
        return timed(lambda: self.qadra.complete(self._flow, {"n": 0}, self.b))


@contextmanager
def neighbours(lab, **options):
    with service.running() as outside, service.running() as of_b, lab.qadra(**SETTINGS, **options) as qadra:
        yield Neighbours(qadra, outside, of_b)


def slow_map(lab):
    with neighbours(lab) as both:
        flow = mapped(count := lab.size(300), node("Http", url=f"{both.outside.url}/a?held=1"))
        yield both.beside_flow(f"A Map of {count} slow HTTP calls", flow)
        assert both.outside.counts("a")["open"] == count


def parallel_code(lab):
    """Each computes for 2 s, and has a timeout of 10 s that its wait for a sandbox must not use up."""
    with neighbours(lab) as both:
        flow = side_by_side(count := lab.size(200), node("Code", code=BUSY, timeout_seconds=10))
        yield both.beside_flow(f"{count} parallel Code nodes of 2 s", flow, ends_as="completed")


def parallel_http(lab):
    with neighbours(lab) as both:
        flow = side_by_side(count := lab.size(1100), node("Http", url=f"{both.outside.url}/a?sleep=5"))
        yield both.beside_flow(f"{count:,} parallel Http nodes of 5 s", flow, ends_as="completed")


def endless_queries(lab):
    """The lease is cut to 2 s, so a keeper that the queries delayed would lose it."""
    with neighbours(lab, QADRA_LEASE_SECONDS="2", QADRA_SQL_SECONDS="60") as both:
        yield both.beside_flow(
            f"A Map of {(count := lab.size(32))} endless `demo` queries", mapped(count, query(ENDLESS))
        )
        assert both.qadra.value("SELECT count(*) FROM flow_heads WHERE takeovers > 0") == 0


def costly_schema(lab):
    with ModelServer() as model, neighbours(lab, **model.env) as both:
        model.default = lambda asked: "{}"
        flow = line(node("LLM", prompt="Hello", output_schema=doubling("allOf", {})))
        yield both.beside_flow("An `output_schema` of nested `allOf` and `$ref`", flow, ends_as="failed")


def large_replies(lab):
    with neighbours(lab) as both:
        flow = mapped(count := lab.size(30), node("Http", url=f"{both.outside.url}/a?megabytes=13"))
        both.outside.http.get("/a?megabytes=13")
        yield both.beside_flow(f"A Map of {count} replies of 13 MB", flow, ends_as="completed")


def deleting_a_flow(lab):
    with neighbours(lab, workers=0) as both, ThreadPoolExecutor(1) as pool:
        flow = both.a.save(SHORT)
        filling.copy_execution(both.qadra, both.qadra.complete(flow, {"n": 0}), count := lab.size(90_000))
        both.a.http.timeout = None
        deleting = pool.submit(timed, lambda: both.a.call("DELETE", f"/flows/{flow['id']}"))
        found = both.beside(f"Deleting a flow with {count:,} executions, on SQLite", deleting.done)
        found.result += f"; it took {deleting.result():.0f} s"
        yield found


def large_document(lab):
    """B also adds a note of its own, which a worker must index. Embedding is off, so that storing is what is timed."""
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=chance.randint(3, 9))) for _ in range(30_000)]
    text = "\n\n".join(" ".join(chance.choices(words, k=142)) + "." for _ in range(lab.size(19_000)))

    def add(api, name, content):
        added = api.http.post("/api/knowledge/documents", files={"file": (name, content)}).raise_for_status().json()
        return lambda: api.get(f"/knowledge/documents/{added['id']}")["status"] == "ready"

    with neighbours(lab, workers=0) as both:
        is_ready = add(both.a, "large.txt", text)
        time.sleep(1)
        note = timed(lambda: eventually(add(both.b, "note.txt", "A short note."), 120))
        found = both.beside(f"Storing a document of {len(text) / 1e6:.0f} MB, on SQLite", is_ready)
        found.result += f"; B's note was indexed in {note:.1f} s"
        yield found
