"""The triggers that depend on a connection, a flow or a member."""

from collections.abc import Iterator

from flows.models import Flow
from flows.triggers.models import Trigger
from qadra.core import dependents
from qadra.core.dependents import Dependents
from qadra.core.models import Connection, Member


def register() -> None:
    dependents.add(Connection, _of_connection)
    dependents.add(Flow, _of_flow)
    dependents.add(Member, _of_member)


def _of_connection(connection: Connection) -> Iterator[Dependents]:
    rows = Trigger.objects.filter(connection=connection).values_list("name", "flow__name")
    names = (f"{name} (mailbox of {flow})" for name, flow in rows)
    yield Dependents.named("Triggers that read it, and start nothing until they are given another", names)


def _of_flow(flow: Flow) -> Iterator[Dependents]:
    yield Dependents.named("Triggers that are deleted with it", (f"{row} ({row.kind})" for row in flow.triggers.all()))


def _of_member(member: Member) -> Iterator[Dependents]:
    rows = Trigger.objects.filter(member=member).values_list("name", "kind", "flow__name")
    names = (f"{name} ({kind} of {flow})" for name, kind, flow in rows)
    yield Dependents.named("Triggers that run as them, and start nothing until they are given to someone else", names)
