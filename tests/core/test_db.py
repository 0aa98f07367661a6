from flows.models import Execution, Flow
from qadra.core import db
from qadra.core.models import Member
from tests.graphs import line, sets


def test_a_fetched_row_has_the_values_that_the_orm_gives(operator):
    operator.run(operator.save(line(sets(b=1.5, a=[None]))), {"text": "é"})
    for model in (Flow, Execution, Member):
        expected = model.objects.first()
        fetched = db.fetch(model, expected.pk)
        names = [field.attname for field in model._meta.concrete_fields]
        assert [getattr(fetched, name) for name in names] == [getattr(expected, name) for name in names]
