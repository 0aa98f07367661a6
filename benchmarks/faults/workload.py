"""The flows of a fault run, and the people who start and answer them. What the API accepted is written down."""

import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import httpx

from tests.graphs import asks, graph, line, node, sets, when

ITEMS = [1, 2, 3]


def flows(service_url):
    """Each kind, with its right output and the effects that it must have. `tag` names one execution."""

    def effect(name):
        body = {"tag": "{{ tag }}", "effect": name}
        return node("Http", url=f"{service_url}/effect?sleep=0.5", method="POST", json=body)

    def ends(**output):
        return node("End", output=output)

    looping = graph(
        "start>each:body>odd:true>call>add odd:false>add each:done>end",
        each=node("Loop", items=ITEMS, collect="total"),
        odd=when("item % 2 == 1"),
        call=effect("item {{ item }}"),
        add=sets(total="{{ total | default(0) + item }}"),
        end=ends(totals="{{ each }}"),
    )
    joining = graph(
        "start>left>join>end start>nap>right>join",
        **{name: effect(name) for name in ("left", "right", "join")},
        nap=node("Wait", seconds=1),
        end=ends(statuses="{{ left.status + right.status + join.status }}"),
    )
    child = line(effect("child {{ item }}"), output={"twice": "{{ item * 2 }}"})
    mapping = line(
        node("Map", items=ITEMS, flow=child, input={"tag": "{{ tag }}", "item": "{{ item }}"}, concurrency=2),
        output={"doubles": "{{ n1 | map(attribute='twice') | list }}"},
    )
    asking_child = line(effect("before"), asks("inner"), output={"inner": "{{ inner }}"})
    asking = graph(
        "start>sub>after>end start>ask>after",
        sub=node("SubFlow", flow=asking_child, input={"tag": "{{ tag }}"}),
        ask=asks("outer"),
        after=effect("after"),
        end=ends(said="{{ sub.inner }} {{ outer }}"),
    )
    counting = graph(
        "start>add>more:true>add more:false>call>end",
        add=sets(n="{{ n | default(0) + 1 }}"),
        more=when("n < 40"),
        call=effect("counted {{ n }}"),
        end=ends(n="{{ n }}"),
    )
    return {
        "loop": Kind(looping, {"totals": [1, 3, 6]}, {"item 1", "item 3"}),
        "join": Kind(joining, {"statuses": 600}, {"left", "right", "join"}),
        "map": Kind(mapping, {"doubles": [2, 4, 6]}, {f"child {item}" for item in ITEMS}),
        "questions": Kind(asking, {"said": "inner outer"}, {"before", "after"}),
        "cycle": Kind(counting, {"n": 40}, {"counted 40"}),
    }


@dataclass
class Kind:
    flow_data: dict
    output: dict
    effects: set


@dataclass
class Workload:
    api: object
    kinds: dict
    seed: int
    per_second: float
    accepted: dict = field(default_factory=dict)
    """By execution id: its tag and kind."""
    answered: set = field(default_factory=set)
    """The wait ids whose answer got a 200."""

    def __enter__(self):
        self._saved = {name: self.api.save(kind.flow_data) for name, kind in self.kinds.items()}
        self._enough, self._over = threading.Event(), threading.Event()
        self._starter, self._answerer = (
            threading.Thread(target=self._start_all),
            threading.Thread(target=self._answer_all),
        )
        self._starter.start()
        self._answerer.start()
        return self

    def __exit__(self, *exception):
        self._over.set()
        self.stop_starting()
        self._answerer.join()

    def stop_starting(self):
        self._enough.set()
        self._starter.join()

    def start_one(self, tag, name):
        """Whether it was accepted. A client that heard nothing sends the same key again."""
        path, key = f"/flows/{self._saved[name]['id']}/execute", {"Idempotency-Key": tag}
        if reply := self._try("POST", path, {"input": {"tag": tag}}, key):
            self.accepted[reply["id"]] = tag, self.kinds[name]
        return reply

    def answer_one(self, question):
        [asked] = question["fields"]
        body = {"input": {asked["name"]: asked["name"]}, "wait_id": question["wait_id"]}
        if reply := self._try("POST", f"/flows/executions/{question['root_id']}/input", body):
            self.answered.add(question["wait_id"])
        return reply

    def _start_all(self):
        chance = random.Random(self.seed)
        for number in count():
            name = chance.choice(list(self.kinds))
            while not (self.start_one(f"run-{number}", name) or self._over.wait(0.2)):
                pass
            if self._enough.wait(chance.expovariate(self.per_second)):
                return

    def _answer_all(self):
        while not self._over.wait(0.3):
            for question in (self._try("GET", "/flows/questions") or {}).get("results", []):
                self.answer_one(question)

    def _try(self, *request):
        with suppress(httpx.TransportError):
            if (response := self.api.send(*request)).is_success:
                return response.json()
        time.sleep(0.05)
        return None
