"""The cases of saved flows. They hold real inputs and results, so only those who may edit flows see them."""

from collections.abc import Sequence
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from flows.engine.state_size import within_limit
from flows.models import Flow, SavedCase
from flows.services.cases.format import MAX_CASES, Case
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid, NotFound


def saved(actor: Actor, flow: Flow) -> QuerySet[SavedCase]:
    actor.require(OPERATOR, to="work with a flow's tests")
    return flow.cases.order_by("created_at", "name")


def cases(actor: Actor, flow: Flow) -> list[Case]:
    return [Case.model_validate(row.content) for row in saved(actor, flow)]


def add(actor: Actor, flow: Flow, case: Case) -> SavedCase:
    with db.writing():
        if _locked(actor, flow).filter(name=case.name).exists():
            raise Conflict(f'"{flow}" has a case named "{case.name}" already', code="name_taken")
        put(actor, flow, [case])
        return flow.cases.get(name=case.name)


def put(actor: Actor, flow: Flow, new_cases: Sequence[Case]) -> None:
    """Save cases, each replacing the case of its name. Together they must fit in a file that can be imported again."""
    if not new_cases:
        return
    with db.writing():
        contents = dict(_locked(actor, flow).values_list("name", "content"))
        contents |= {case.name: case.as_json() for case in new_cases}
        if len(contents) > MAX_CASES:
            raise Invalid(f"a flow can have {MAX_CASES} cases; delete one first")
        clean = within_limit({"cases": contents}, settings.QADRA_RAILS, "the flow's cases")["cases"]
        for case in new_cases:
            flow.cases.update_or_create(name=case.name, defaults={"content": clean[case.name]})


def delete(actor: Actor, flow: Flow, case_id: UUID) -> None:
    with db.writing():
        if not saved(actor, flow).filter(pk=case_id).delete()[0]:
            raise NotFound("there is no such case")


def _locked(actor: Actor, flow: Flow) -> QuerySet[SavedCase]:
    db.one(Flow.objects.select_for_update().filter(pk=flow.pk).only("pk"), "flow")
    return saved(actor, flow)
