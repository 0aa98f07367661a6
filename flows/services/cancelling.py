"""What cancelling a child execution would do to its ancestors, in words for whoever is about to."""

from collections.abc import Iterator

from django.conf import settings

from flows.engine import journal, snapshots
from flows.engine.progress import Progress, Visit
from flows.graph.spec import ERROR, Retry
from flows.graph.templates import Scope
from flows.models import Execution
from flows.nodes.registry import graph_of
from flows.services import access
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import QadraError


def warning(actor: Actor, execution: Execution) -> str | None:
    """Return what would become of the execution's parent, or None if no parent waits for it."""
    access.require_cancel(actor, execution)
    return None if execution.completed_at else " ".join(_consequences(execution)) or None


def _consequences(child: Execution) -> Iterator[str]:
    """Yield a sentence for each ancestor, up to the first that would not fail. This follows `Steps.fail`."""
    whose = "Its parent"
    while child.parent_id and (parent := db.fetch(Execution, child.parent_id)):
        progress, node_id = journal.load(parent)[0], child.lineage[-1][1]
        if (visit := progress.active.get(node_id)) is None or child.id not in visit.child_ids():
            return
        graph, subject = graph_of(snapshots.flow_data(parent)), f'{whose}, "{parent.flow_name}",'
        if child.id not in visit.children:
            yield f'{subject} goes on: node "{node_id}" is told that the flow which it ran did not complete.'
            return
        if visit.wait and visit.wait.tolerate_failure:
            yield f'{subject} goes on, with item {visit.children[child.id]} of node "{node_id}" as a failed item.'
            return
        others = _other_children(visit)
        if (node := graph.nodes.get(node_id)) and node.retry and _tries_again(node.retry, visit, progress):
            yield f'{subject} tries node "{node_id}" again from its start, with new children.{others}'
            return
        if ERROR in graph.connected(node_id):
            yield f'{subject} goes on by the error handle of node "{node_id}".{others}'
            return
        yield f'{subject} fails at node "{node_id}".{others}'
        child, whose = parent, "Then that one's parent"


def _other_children(visit: Visit) -> str:
    if (others := len(visit.children) - 1) == 1:
        return " That node's other unfinished child is cancelled too."
    return f" That node's {others:,} other unfinished children are cancelled too." if others else ""


def _tries_again(retry: Retry, visit: Visit, progress: Progress) -> bool:
    try:
        attempts = retry.attempts.render(Scope(progress.state, settings.QADRA_RAILS))
    except QadraError:
        return False
    return visit.attempt < attempts and not retry.only_transient  # a cancel is not transient
