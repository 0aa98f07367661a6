from uuid import uuid4

from flows.models import Execution, Flow
from qadra.core import columns, db
from qadra.core.models import Member
from tests.graphs import line, sets


def test_a_fetched_row_has_the_values_that_the_orm_gives(operator):
    operator.run(operator.save(line(sets(b=1.5, a=[None]))), {"text": "é"})
    for model in (Flow, Execution, Member):
        expected = model.objects.first()
        fetched = db.fetch(model, expected.pk)
        names = [field.attname for field in model._meta.concrete_fields]
        assert [getattr(fetched, name) for name in names] == [getattr(expected, name) for name in names]


def test_an_inserted_row_has_the_values_that_the_orm_would_have_saved(operator):
    operator.run(operator.save(line(sets(b=1.5, a=[None]))), {"text": "é"})
    original, copy = Execution.objects.get(), Execution.objects.get()
    copy.id = uuid4()
    db.insert(copy)
    [saved] = Execution.objects.filter(pk=copy.id).values()
    assert saved.pop("created_at") == copy.created_at > original.created_at
    assert saved | {"id": original.id} == Execution.objects.values(*saved).get(pk=original.id)


def test_a_row_that_was_read_without_a_column_loads_it_on_first_use(operator, django_assert_num_queries):
    saved, narrow = operator.save(line()), columns.of(Flow, without=("flow_data",))
    [row] = db.sql(f"SELECT 'ahead', {narrow.names} FROM agent_flows")
    flow = narrow.instance(row, 1)
    with django_assert_num_queries(1):
        assert (flow.name, flow.flow_data) == (saved["name"], saved["flow_data"])


def test_plain_sql_takes_a_doubled_percent_sign_as_one(transactional_db):
    assert db.sql("SELECT CAST(%s AS text) || '%%s' || CAST(%s AS text)", "a", "b") == [("a%sb",)]
