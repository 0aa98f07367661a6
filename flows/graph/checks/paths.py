"""The problems that lie in a graph's topology and in no one node."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from flows.graph.checks.ways import Ways
from flows.graph.spec import NodeSpec
from flows.graph.structure import Graph
from flows.graph.topology import BODY, Topology


def check_loop_keys(graph: Graph[NodeSpec]) -> None:
    for node_id, other, key in _key_clashes(graph, lambda _, node: node.round_keys()):
        message = f'it runs beside the Loop "{other}", and both use "{key}"; set item_key and index_key'
        graph.error(node_id, message, "index_key" if key == graph.nodes[node_id].round_keys()[-1] else "item_key")


def warnings(ways: Ways) -> Iterator[tuple[str | None, str]]:
    """Yield each warning about the ways through a graph, with its node."""
    graph, topology = ways.graph, ways.topology
    for node_id in graph.node_ids:
        if node_id not in topology.bit:
            yield node_id, "it is unreachable: no path leads here from Start"
    for node_id, other, key in _key_clashes(graph, lambda node_id, node: node.writes(node_id)):
        yield node_id, f'it runs in parallel with "{other}", and both write "{key}"; the later one wins'
    yield from _dead_ends(ways)
    ending = ways.sure_to_reach(graph.nodes_with_part("end"))
    for loop in topology.body:
        if not (graph.edges_from(loop, BODY) or any(use.after_round for use in graph.nodes[loop].template_uses())):
            yield loop, 'its "body" handle leads nowhere, so its rounds do nothing; lead it to the nodes to repeat'
        if not ending.isdisjoint(ways.onward(loop, BODY)):
            yield loop, 'its body always leads to End, so it stops after one round; lead "done" to End instead'
    for first, second in _second_entries(topology):
        yield second, f'the cycle through "{first}" is entered here too; let it begin at one node'


def _key_clashes(
    graph: Graph[NodeSpec], keys_of: Callable[[str, NodeSpec], Iterable[str]]
) -> Iterator[tuple[str, str, str]]:
    """Yield (node, other, key) for each node that can run at the same time as another that has one of its keys."""
    topology = graph.topology
    holders: dict[str, int] = defaultdict(int)
    for node_id, node in graph.nodes.items():
        for key in keys_of(node_id, node):
            holders[key] |= topology.bit.get(node_id, 0)
    shared = (mask for mask in holders.values() if mask.bit_count() > 1)
    sharing = topology.mask(node_id for mask in shared for node_id in topology.members(mask))
    reported: set[frozenset[str]] = set()
    for node_id, beside in _parallel(graph, sharing).items():
        for key in keys_of(node_id, graph.nodes[node_id]):
            other = next(topology.members(holders[key] & beside), None)
            if other and (pair := frozenset({node_id, other})) not in reported:
                reported.add(pair)
                yield node_id, other, key


def _parallel(graph: Graph[NodeSpec], among: int) -> dict[str, int]:
    """Map each node in the mask `among` to a mask of the nodes that another arm of a fork can run beside it."""
    topology = graph.topology
    beside: dict[str, int] = defaultdict(int)
    for (source, _), edges in graph.by_handle.items():
        if source not in topology.bit or len(edges) < 2:
            continue
        arms = [topology.downstream[edge.target] for edge in edges if edge not in topology.back_edges]
        reached = joined = 0
        for arm in arms:
            joined |= reached & arm
            reached |= arm
        for arm in arms:
            exclusive = arm & ~joined
            for node_id in topology.members(exclusive & among):
                beside[node_id] |= reached & ~exclusive & ~topology.downstream[node_id] & ~topology.upstream[node_id]
    return beside


def _dead_ends(ways: Ways) -> Iterator[tuple[str | None, str]]:
    """Yield where an execution can stop with no End reached. One branch may stop if another is sure to end."""
    graph, topology = ways.graph, ways.topology
    ends = topology.mask(graph.nodes_with_part("end"))
    if not ends and all(node_id in graph.nodes for node_id in topology.order):
        yield None, "no path from Start leads to an End, so every execution fails; add an End, and an edge to it"
        return
    last = [node_id for node_id in topology.order if node_id not in graph.nodes or not graph.nodes[node_id].handles()]
    safe, exposed = ways.sure_to_reach(last, or_restart=True), {graph.start}
    for node_id in (node_id for node_id in topology.order if node_id in exposed):
        for handle in ways.lasting(node_id):
            onward = ways.onward(node_id, handle)
            if not graph.edges_from(node_id, handle):
                way = f'its "{handle}" handle' if handle else "it"
                yield node_id, f"{way} leads nowhere, so an execution fails there; lead it on to an End or a Fail"
            elif safe.isdisjoint(onward) and not ways.restarts(node_id, handle):
                exposed.update([target for target in onward if topology.downstream[target] & ends] or onward)


def _second_entries(topology: Topology) -> Iterator[tuple[str, str]]:
    """Yield the first node of each cycle that has a second entry, with the node at which an outside edge enters."""
    sources: dict[str, int] = defaultdict(int)
    for edges in topology.forward.values():
        for edge in edges:
            sources[edge.target] |= topology.bit[edge.source]
    for first, returning in topology.cycles.items():
        inside = topology.downstream[first] & returning
        entries = (node for node in topology.members(inside & ~topology.bit[first]) if sources[node] & ~inside)
        if second := next(entries, None):
            yield first, second
