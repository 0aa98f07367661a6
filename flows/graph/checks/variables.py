"""Finds the variables that a node reads and that may not be set."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import islice
from operator import and_, or_

from flows.graph.checks.certainty import ALL, Certainty
from flows.graph.checks.ways import Ways
from flows.graph.fields import ALWAYS_ACCEPTED
from flows.graph.keys import RESERVED
from flows.graph.spec import ERROR, TemplateUse
from flows.graph.structure import Problem
from flows.graph.templates.needs import Need
from flows.graph.topology import BODY
from qadra.core.errors import did_you_mean

MAX_WARNINGS = 100
MAX_HINTS = 10

_FRUITLESS = (ERROR, "expired")
"""The handles by which a node may leave with nothing written."""
_HYPHENATED = re.compile(r"\b\w++(?:-\w++)+")
_HYPHENATED_KEY = re.compile(r"\b(?:\w++\.)?\w++\.\w++(?:-\w++)+")


@dataclass(frozen=True)
class _Read:
    node_id: str
    use: TemplateUse
    need: Need


def warnings(ways: Ways) -> Iterator[Problem]:
    return islice(_Variables(ways).warnings(), MAX_WARNINGS)


class _Variables:
    def __init__(self, ways: Ways) -> None:
        self._ways, self._graph, self._topology = ways, ways.graph, ways.topology
        graph, bit = ways.graph, ways.topology.bit
        nodes = {node_id: graph.nodes[node_id] for node_id in self._topology.order if node_id in graph.nodes}
        self._reads = [
            _Read(node_id, use, need)
            for node_id, node in nodes.items()
            for use in node.template_uses()
            for need in use.template.needs()
            if RESERVED not in need.keys and use.given.isdisjoint(need.keys)
        ]
        needed = dict.fromkeys(read.need.keys for read in self._reads)
        self._bit = {keys: 1 << place for place, keys in enumerate(needed)}
        self._meets: dict[str, int] = defaultdict(int)
        for keys, need_bit in self._bit.items():
            for name in keys:
                self._meets[name] |= need_bit

        self._writers: dict[str, int] = defaultdict(int)
        self._reporters: dict[str, int] = defaultdict(int)
        """The nodes for which a key is the result of one visit."""
        for node_id, node in nodes.items():
            for key in (*node.writes(node_id), *node.round_keys(), *{ERROR} & ways.keys[node_id].keys()):
                self._writers[key] |= bit[node_id]
            for key in node.results(node_id):
                self._reporters[key] |= bit[node_id]
        self._open = self._topology.mask(node_id for node_id, node in nodes.items() if node.writes_any_key())
        """The nodes that take keys from outside that nobody has declared."""
        self._given = frozenset(ALWAYS_ACCEPTED) - {field.name for field in graph.inputs}
        if graph.given_keys is not None:
            self._given, self._open = graph.given_keys, self._open & ~bit[graph.start]
        self._from_outside = {
            name
            for read in self._reads
            for name in read.need.keys
            if self._is_open(read) and self._is_first(read, name)
        }
        self._hints_left = MAX_HINTS

    def warnings(self) -> Iterator[Problem]:
        said = set()
        for read in self._unmet_reads():
            if (place := (read.node_id, read.use.option, read.need.keys[0])) in said:
                continue
            if word := self._subtraction(read):
                said |= {(read.node_id, read.use.option, part) for part in word.split("-")}
                yield Problem(read.node_id, "warning", self._misread(word), read.use.option)
            elif path := self._cut_path(read):
                owner, _, key = path.rpartition(".")
                said |= {(read.node_id, read.use.option, part) for part in key.split("-")[1:]}
                message = f"\"{path}\" is read as {' minus '.join(path.split('-'))}; write {owner}['{key}']"
                yield Problem(read.node_id, "warning", message, read.use.option)
            elif not (self._may_be_an_input(read) or self._may_be_of_an_earlier_round(read)):
                said.add(place)
                yield Problem(read.node_id, "warning", self._why_unset(read), read.use.option)

    def _unmet_reads(self) -> list[_Read]:
        plain = Certainty(self._ways, partial(_union, self._meets), self._given)
        if not (unmet := [read for read in self._reads if not self._is_met(read, plain)]):
            return []
        implied = self._implied(plain)
        guarded = Certainty(self._ways, partial(_union, implied), self._given)

        def is_met_by_a_guard(read: _Read) -> bool:
            met = _union(implied, read.need.guards) | (0 if read.use.after_round else guarded.before[read.node_id])
            return bool(met & self._bit[read.need.keys])

        return [read for read in unmet if not is_met_by_a_guard(read)]

    def _implied(self, certainty: Certainty) -> dict[str, int]:
        """Map each key to the needs that are met if it is set, since one of the nodes that set it has then run."""
        passing = _union(self._meets, (key for node in self._graph.nodes.values() for key in node.round_keys()))
        after = {}
        for node_id, by_handle in self._ways.keys.items():
            gains = (_union(self._meets, keys) for handle, keys in by_handle.items() if handle not in _FRUITLESS)
            after[node_id] = certainty.before[node_id] | reduce(and_, gains, ALL)
        implied = dict(self._meets)
        for key in self._writers.keys() - self._given:
            after_each = certainty.before if key == ERROR else after
            common = reduce(and_, (after_each[writer] for writer in self._topology.members(self._writers[key])))
            implied[key] = self._meets.get(key, 0) | (common & ~passing)
        return implied

    def _is_met(self, read: _Read, certainty: Certainty) -> bool:
        met = certainty.before[read.node_id]
        if read.use.after_round:  # a Loop drops the results that its body did not give in this round
            body = self._topology.body[read.node_id]
            is_dropped = all(self._reporters.get(name, 0) & body for name in read.need.keys)
            met = certainty.by_round[read.node_id] | (0 if is_dropped else met)
        return bool(met & self._bit[read.need.keys])

    def _may_be_an_input(self, read: _Read) -> bool:
        return self._is_open(read) and not self._from_outside.isdisjoint(read.need.keys)

    def _may_be_of_an_earlier_round(self, read: _Read) -> bool:
        """Return whether it is like `last if index > 0 else 0`, whose test probably keeps the first round out."""
        writers = self._writers.get(read.need.keys[0], 0)
        if not (read.need.is_conditional and writers) or writers & self._earlier(read):
            return False
        topology, reader = self._topology, self._topology.bit[read.node_id]
        cycles = (topology.downstream[first] & returning for first, returning in topology.cycles.items())
        return any(inside & writers for inside in (*topology.body.values(), *cycles) if inside & reader)

    def _is_open(self, read: _Read) -> bool:
        return bool(self._open & self._earlier(read))

    def _is_first(self, read: _Read, name: str) -> bool:
        """Return whether a name is read before anything can set it, as an undeclared input is."""
        later = self._topology.downstream[read.node_id] & ~self._earlier(read)
        return not self._writers.get(name, 0) & ~later

    def _earlier(self, read: _Read) -> int:
        return self._past[read.node_id] | (self._topology.body[read.node_id] if read.use.after_round else 0)

    @cached_property
    def _past(self) -> dict[str, int]:
        """For each node, those that can run before its first turn: on a path to it, or in a Loop that is done."""
        topology, past = self._topology, dict.fromkeys(self._topology.order, 0)
        for node_id in topology.order:
            for edge in topology.forward[node_id]:
                body = 0 if edge.handle == BODY else topology.body.get(node_id, 0)
                past[edge.target] |= past[node_id] | topology.bit[node_id] | body
        return past

    def _subtraction(self, read: _Read) -> str | None:
        """Return the word such as `order-id` that was meant as one name, if that is why this name is read."""
        name, template = read.need.keys[0], read.use.template
        for word in template.words(_HYPHENATED):
            if name in (parts := word.split("-")):
                if self._is_known(word) or self._is_known(word.replace("-", "_")):
                    return word
                if template.names.issuperset(parts) and not any(map(self._is_known, parts)):
                    return word
        return None

    def _cut_path(self, read: _Read) -> str | None:
        """Return the path such as `http.headers.content-type` whose last key this name is the end of."""
        if self._is_known(name := read.need.keys[0]):
            return None
        paths = (path for path in read.use.template.words(_HYPHENATED_KEY) if name in path.split("-")[1:])
        return next((path for path in paths if "headers." in path or not self._may_be_an_input(read)), None)

    def _is_known(self, name: str) -> bool:
        return name in self._writers or name in self._given

    def _misread(self, word: str) -> str:
        plain = word.replace("-", "_")
        advice = f'write "{plain}"' if self._is_known(plain) else f'name the variable "{plain}"'
        return f'"{word}" is read as {" minus ".join(word.split("-"))}; {advice}, or put spaces round a minus sign'

    def _why_unset(self, read: _Read) -> str:
        name, topology = read.need.keys[0], self._topology
        guard = f"or write `{name} | default(…)`"
        if not (writers := self._writers.get(name, 0)):
            self._hints_left -= 1
            hint = did_you_mean(name, [*self._writers, *sorted(self._given)]) if self._hints_left >= 0 else ""
            if self._graph.given_keys is not None and not self._graph.inputs:
                return f'"{name}" is not set: this flow sees only its input{hint or "; add it to the input"}'
            advice = hint or f"; declare it in Start, {guard}"
            return f'"{name}" is not set: it is not an input, and no node before this one sets it{advice}'
        earlier = writers & self._earlier(read)
        writer = next(topology.members(earlier or writers))
        node = self._graph.nodes[writer]
        if name in node.round_keys():
            return f'"{name}" is not set here: the Loop "{writer}" sets it only for its body; use "collect" to keep it'
        if not earlier and writer == read.node_id:
            return f'"{name}" is not set yet the first time that this node runs; set it earlier, {guard}'
        if not earlier:
            return f'"{name}" may not be set yet: "{writer}" sets it, but does not come before; set it earlier, {guard}'
        if not any(name in keys for keys in self._ways.keys[writer].values()):
            return f'"{name}" may not be set: it is optional in "{writer}"; give it a default there, {guard}'
        return f'"{name}" is set on only some paths to here, by "{writer}"; set it on the others too, {guard}'


def _union(masks: Mapping[str, int], keys: Iterable[str]) -> int:
    return reduce(or_, (masks.get(key, 0) for key in keys), 0)
