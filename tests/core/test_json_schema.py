"""The one checker of JSON Schemas: the library's verdicts, with no pattern that can run for ever."""

import pytest
from jsonschema import Draft202012Validator, validators

from qadra.core import json_schema

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
EXPONENTIAL, TRAP = "^(a+)+$", "a" * 200 + "!"
NAMED = {"properties": {"id": {}}, "patternProperties": {"^x-": {"type": "integer"}}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "fitting", "unfitting"),
    [
        ({"pattern": "b+"}, ["abba", 7], ["aa"]),
        ({"pattern": r"^(?!\.)(?!.*\.\.)[\w.]+@\w+$"}, ["a.b@c"], [".a@c", "a..b@c"]),
        ({"pattern": r"^(.)\1$"}, ["aa"], ["ab"]),
        ({"pattern": r"^\<\w+\>$"}, ["<abc>"], ["abc"]),
        ({"pattern": r"^a&&[\w&]+$"}, ["a&&a&"], ["a"]),
        (NAMED, [{"id": "", "x-a": 1}, []], [{"x-a": "one"}, {"other": 1}]),
        ({**NAMED, "additionalProperties": {"type": "null"}}, [{"x-a": 1, "b": None}], [{"b": 1}]),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}]}, [["a", 1]], [[1]]),
        ({"$schema": DRAFT_7, "type": "array", "items": {"$ref": "#"}}, [[[]]], [[[1]]]),
    ],
)
def test_a_value_fits_exactly_when_the_library_says_so(schema, fitting, unfitting):
    library = validators.validator_for(schema, Draft202012Validator)(schema)
    expected = [True] * len(fitting) + [False] * len(unfitting)
    assert [json_schema.value_error(value, schema) is None for value in fitting + unfitting] == expected
    assert [library.is_valid(value) for value in fitting + unfitting] == expected


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": EXPONENTIAL}, TRAP),
        ({"items": {"$schema": DRAFT_7, "pattern": EXPONENTIAL}}, [TRAP]),
        ({"patternProperties": {EXPONENTIAL: {}}, "additionalProperties": False}, {TRAP: 1}),
        ({"pattern": "^(?=a)(a|a)+$"}, TRAP),
        ({"items": {"not": {"pattern": "^(?=a)(a|a)+$"}}}, ["a" * 16 + "!"] * 100_000),
    ],
    ids=["a pattern", "under another draft", "of a key", "one that looks ahead", "many that are each quick"],
)
def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer(schema, value):
    assert json_schema.value_error(value, schema)


@pytest.mark.parametrize("reference", ["#", "#/nowhere"])
def test_a_reference_that_leads_nowhere_is_reported(reference):
    with pytest.raises(json_schema.BrokenReference):
        json_schema.value_error(1, {"$ref": reference})


def test_a_reference_to_a_server_is_not_fetched(service):
    with pytest.raises(json_schema.BrokenReference):
        json_schema.value_error(1, {"$ref": f"{service.url}/schema"})
    assert service.requests == []
