"""The flows and agents of a fault run, and the people who start, answer and approve. What they did is written down."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import httpx

from benchmarks.faults import agents
from tests.graphs import asks, graph, line, node, sets, when

ITEMS = [1, 2, 3]
MAX_ASKING = 16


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
    item = graph(
        "start>bad:true>fail bad:false>ask>call>end",
        bad=when("item == 2"),
        fail=node("Fail", message="bad item"),
        ask=asks("seen"),
        call=effect("seen {{ item }}"),
        end=ends(item="{{ item }}"),
    )
    as_batch = {"concurrency": 1, "count_paused": False, "on_item_error": "continue", "errors_key": "errors"}
    batch = line(
        node("Map", items=ITEMS, flow=item, input={"tag": "{{ tag }}", "item": "{{ item }}"}, **as_batch),
        output={"done": "{{ n1 }}", "failed": "{{ errors | map(attribute='index') | list }}"},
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

    def agent(script, *more_tools, effects=(), tool_flows=None):
        tools, prompt = [agents.LOOK_UP, agents.REFUND, *more_tools], agents.question(script, "{{ tag }}")
        working = node("Agent", prompt=prompt, instructions=agents.INSTRUCTIONS, tools=tools)
        flow_data = line(working, output={"answer": "{{ n1.answer }}"})
        return Kind(flow_data, {"answer": agents.ANSWER}, set(effects), script, tool_flows or {})

    errand = {agents.ERRAND: line(effect("{{ subject }}"), output={})}
    return {
        "loop": Kind(looping, {"totals": [1, 3, 6]}, {"item 1", "item 3"}),
        "join": Kind(joining, {"statuses": 600}, {"left", "right", "join"}),
        "map": Kind(mapping, {"doubles": [2, 4, 6]}, {f"child {item}" for item in ITEMS}),
        "batch": Kind(batch, {"done": [{"item": 1}, None, {"item": 3}], "failed": [1]}, {"seen 1", "seen 3"}),
        "questions": Kind(asking, {"said": "inner outer"}, {"before", "after"}),
        "cycle": Kind(counting, {"n": 40}, {"counted 40"}),
        "orders": agent("orders"),
        "disputes": agent("disputes"),
        "errands": agent("errands", agents.ERRAND, agents.ASK_PERSON, effects={"child"}, tool_flows=errand),
        "direct orders": Kind(script="orders"),
        "direct disputes": Kind(script="disputes"),
    }


@dataclass
class Kind:
    flow_data: dict | None = None
    """None if the custom agent is asked directly."""
    output: dict | None = None
    effects: set = field(default_factory=set)
    script: str | None = None
    """What its agent's model asks for."""
    tool_flows: dict = field(default_factory=dict)
    """The flows that its agent calls, by name."""


@dataclass
class Workload:
    api: object
    approver: object
    kinds: dict
    seed: int
    per_second: float
    accepted: dict = field(default_factory=dict)
    """By execution id: its tag and kind."""
    answered: set = field(default_factory=set)
    """The wait ids whose answer got a 200."""
    scripts: dict = field(default_factory=dict)
    """By tag, the script of each agent that was started or asked, whether or not a reply came."""
    asked: set = field(default_factory=set)
    """The tags of the direct runs that got a 200."""
    decisions: dict = field(default_factory=dict)
    """By approval id: when its decision was first sent, and whether it got a 200."""

    def __enter__(self):
        for kind in self.kinds.values():
            for name, flow_data in kind.tool_flows.items():
                self.api.save(flow_data, name=name)
        self._saved = {name: self.api.save(kind.flow_data) for name, kind in self.kinds.items() if kind.flow_data}
        self._askers = ThreadPoolExecutor(MAX_ASKING)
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
        self._askers.shutdown()

    def start_one(self, tag, name):
        """Whether it was accepted. A client that heard nothing sends the same key again."""
        path, key = f"/flows/{self._saved[name]['id']}/execute", {"Idempotency-Key": tag}
        if reply := self._try("POST", path, {"input": {"tag": tag}}, key):
            self.accepted[reply["id"]] = tag, self.kinds[name]
        return reply

    def ask_one(self, tag, script):
        """It is never sent again, as the route takes no idempotency key. A run whose reply was lost must still end."""
        body = {"question": agents.question(script, tag)}
        if self._try("POST", f"/agents/{agents.CUSTOM_AGENT}/ask", body, {"X-Correlation-ID": tag}):
            self.asked.add(tag)

    def decide_one(self, approval):
        if (verdict := approval["arguments"]["subject"]) != agents.IGNORE:
            decision = self.decisions.setdefault(approval["id"], {"sent_at": time.time(), "accepted": False})
            body = {"comment": agents.REJECTION if verdict == agents.REJECT else ""}
            if self._try("POST", f"/approvals/{approval['id']}/{verdict}", body, api=self.approver):
                decision["accepted"] = True

    def answer_one(self, question):
        [asked] = question["fields"]
        body = {"input": {asked["name"]: asked["name"]}, "wait_id": question["wait_id"]}
        if reply := self._try("POST", f"/flows/executions/{question['root_id']}/input", body):
            self.answered.add(question["wait_id"])
        return reply

    def _start_all(self):
        chance, names = random.Random(self.seed), []
        for number in count():
            names = names or chance.sample(list(self.kinds), len(self.kinds))  # so that a short run has every kind
            tag, kind = f"run-{number}", self.kinds[name := names.pop()]
            if kind.script:
                self.scripts[tag] = kind.script
            if kind.flow_data:
                while not (self.start_one(tag, name) or self._over.wait(0.2)):
                    pass
            else:
                self._askers.submit(self.ask_one, tag, kind.script)
            if self._enough.wait(chance.expovariate(self.per_second)):
                return

    def _answer_all(self):
        while not self._over.wait(0.3):
            for question in (self._try("GET", "/flows/questions") or {}).get("results", []):
                if question["kind"] == "input":
                    self.answer_one(question)
            pending = self._try("GET", "/approvals?status=pending&limit=100", api=self.approver) or {}
            for approval in reversed(pending.get("results", [])):
                self.decide_one(approval)

    def _try(self, *request, api=None):
        with suppress(httpx.TransportError):
            if (response := (api or self.api).send(*request)).is_success:
                return response.json()
        time.sleep(0.05)
        return None
