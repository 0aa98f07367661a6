import pytest

from flows import public
from qadra.core.errors import NotFound
from tests.graphs import asks, line


def test_a_program_starts_answers_and_cancels(operator, user):
    operator.save(line(asks("name")), name="greet")
    first, second = public.start("greet", {"a": 1}), public.start("greet", user="uma")
    assert public.get(first, wait=60)["status"] == "paused"
    with pytest.raises(NotFound):
        public.answer(first, {"name": "Ann"}, user="uma")
    public.answer(first, {"name": "Ann"})
    public.cancel(second, user="uma")
    assert public.get(first, wait=60)["output"] == {"a": 1, "name": "Ann"}
    assert public.get(second)["status"] == "cancelled"
