import re

import pytest

from flows.graph.templates import Expression, Scope, Value
from qadra.core.errors import Invalid

STATE = {
    "order": {"items": [1, 2], "keys": "k", "total": 9.5},
    "tags": ["é", True, None],
    "rows": [{"name": "a"}],
    "amount": 900,
    "text": "900",
    "nothing": None,
    "sly": "{{ 7 * 7 }}",
}


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("{{ order }}", STATE["order"]),
        ("Total {{ order.total }} for {{ tags }}{{ nothing }}", 'Total 9.5 for ["é", true, null]'),
        (["{{ order.items }}", "{{ order.keys }}", "{{ rows[0].name }}"], [[1, 2], "k", "a"]),
        ("{{ absent.deeper | default(1) }} {{ absent is defined }}", "1 false"),
        ("{{ sly }} and {{ sly | upper }}", "{{ 7 * 7 }} and {{ 7 * 7 }}"),
        ("{% for row in rows %}{{ loop.index }}.{{ row.name }}{% else %}none{% endfor %}", "1.a"),
        ("{% set half = amount // 2 %}{% if half > 1 %}{{ half }}{% endif %}", "450"),
        ("{{ rows | selectattr('name', 'eq', 'a') | map(attribute='name') | join(',') }}", "a"),
        ({"{{ text }}": "{{ text | int + 1 }}"}, {"900": 901}),
    ],
)
def test_a_template_gives(source, result):
    assert Value(source).render(Scope(STATE)) == result


@pytest.mark.parametrize("source", ["amount > 100", "{{ amount > 100 }}", "{{amount}} > 100", "{{ sly }} != '49'"])
def test_an_expression_means_the_same_with_or_without_braces(source):
    assert Expression(source).holds(Scope(STATE)) is True


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("text > 1000", 'text ("900") with a number (1000)'),
        ("text == 900", "cannot compare"),
        ("nothing > 1", "null with a number"),
        ("'false'", "not a boolean"),
        ("'false' and amount > 1", "not a boolean"),
        ("not 'False'", "not a boolean"),
        ("amont > 1", 'did you mean "amount"'),
        ("[absent]", '"absent" is not set'),
        ("order.__class__", "is not set"),
        ("'{{text}}' == 'open'", "write text == 'open'"),
        ("order.clear()", "cannot call"),
        ("text | attr('x')", "no filter"),
        ("1 / 0", "zero"),
        ("9 ** (9 ** 9)", "too large"),
        ("text * 10**9", "QADRA_MAX_STATE_BYTES"),
        ("(text * 10000) | replace('0', text * 10000)", "QADRA_MAX_STATE_BYTES"),
        ("range(10**12) | list", "QADRA_MAX_STATE_BYTES"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
    ],
)
def test_an_expression_is_refused_with_its_cause(source, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        Expression(source).holds(Scope(STATE))
