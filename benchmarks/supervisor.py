"""How long the Supervisor takes, beside its slowest child plus its conclusion: `python -m benchmarks.supervisor`.

It asks a real `qadra serve` over HTTP. The model is the tests' stand-in, which takes a set time over each step, so
whatever is left over is Qadra's own.
"""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.api import Api
from tests.installation import Installation
from tests.services import eventually
from tests.standins.model import ModelServer

ROUNDS = 10
SECONDS = {
    "You write SQL": 0.75,
    "query's result": 0.75,
    "numbered passages": 1.0,
    "site reliability": 2.0,
    "lead an investigation": 1.0,
}
"""By words in each step's instructions."""


def slowly(asked: dict[str, Any]) -> str:
    instructions = asked["messages"][0]["content"]
    time.sleep(next(seconds for words, seconds in SECONDS.items() if words in instructions))
    return "SELECT count(*) FROM orders" if "You write SQL" in instructions else "The pool is exhausted [1]."


def one_round(api: Api) -> dict[str, float]:
    began = time.perf_counter()
    run = api.post("/agents/supervisor/ask", {"question": "Why is checkout slow?"})
    whole = time.perf_counter() - began
    assert all(finding["answered"] for finding in run["findings"]), run
    took = {step["name"]: step["duration_ms"] / 1000 for step in run["trace"]}
    children = [took[finding["agent"]] for finding in run["findings"]]
    return took | {
        "one after another": sum(children) + took["conclude"],
        "slowest child + conclusion": max(children) + took["conclude"],
        "the whole request": whole,
    }


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        Installation(Path(folder), QADRA_EMBEDDING_MODEL="off", **model.env) as site,
    ):
        model.default = slowly
        site.serve()
        api = site.member()
        runbook = api.post(
            "/knowledge/documents", {"title": "Runbook", "text": "Checkout is slow if its pool is full."}
        )
        eventually(lambda: api.get(f"/knowledge/documents/{runbook['id']}")["status"] == "ready")
        first = one_round(api)
        rounds = [one_round(api) for _ in range(ROUNDS)]
    print(f"{'seconds':28}{'median':>8}{'worst':>8}{'first':>8}")
    for name in first:
        times = [each[name] for each in rounds]
        print(f"{name:28}{statistics.median(times):8.2f}{max(times):8.2f}{first[name]:8.2f}")


if __name__ == "__main__":
    main()
