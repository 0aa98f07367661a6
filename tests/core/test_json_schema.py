"""The one checker of JSON Schemas: the library's verdicts, with no schema that can run for ever."""

import pytest
from jsonschema import Draft202012Validator, validators

from qadra.core import json_schema
from tests.graphs import doubling

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
CLOSED = {"unevaluatedProperties": False}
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
        (
            {"uniqueItems": True},
            [[1, True, "1", [1], {"a": 1}], [{}, []]],
            [[1, 1.0], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]],
        ),
        ({**CLOSED, "patternProperties": {"^x": {}}, "properties": {"a": {}}}, [{"a": 1, "xy": 1}, 1], [{"b": 1}]),
        ({**CLOSED, "$ref": "#/$defs/a", "$defs": {"a": {"properties": {"a": {}}}}}, [{"a": 1}], [{"b": 1}]),
        ({**CLOSED, "anyOf": [{"properties": {"a": {"const": 1}}}, {}]}, [{"a": 1}], [{"a": 2}]),
        ({**CLOSED, "allOf": [{"unevaluatedProperties": {"const": 1}}]}, [{"a": 1}], [{"a": 2}]),
        (
            {**CLOSED, "if": {"properties": {"a": {"const": 1}}}, "then": {"properties": {"b": {}}}},
            [{"a": 1, "b": 1}],
            [{"a": 2}],
        ),
        (
            {**CLOSED, "properties": {"a": {}}, "dependentSchemas": {"a": {"properties": {"b": {}}}}},
            [{"a": 1, "b": 1}],
            [{"b": 1}],
        ),
        (
            {"unevaluatedItems": False, "allOf": [{"prefixItems": [{}]}], "contains": {"const": 2}},
            [[1, 2]],
            [[1, 2, 3]],
        ),
        ({"$schema": DRAFT_2019, "items": [{}], "unevaluatedItems": {"const": 2}}, [[1, 2]], [[1, 3]]),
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
        ({"patternProperties": {EXPONENTIAL: {}}, **CLOSED}, {TRAP: 1}),
    ],
    ids=["a pattern", "under another draft", "of a key", "of a key that is not evaluated"],
)
def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer(schema, value):
    assert json_schema.value_error(value, schema)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (doubling("allOf", {}), 1),
        (doubling("anyOf", False), "a" * 10_000),
        ({**CLOSED, **doubling("allOf", {})}, {}),
        ({"pattern": "^(?=a)(a|a)+$"}, TRAP),
        ({"items": {"not": {"pattern": "^(?=a)(a|a)+$"}}}, ["a" * 16 + "!"] * 2_000),
        ({"pattern": "(?:(?:a|a){1,100}){1,100}[bc]d"}, "a" * 20_000 + "!bd"),
    ],
    ids=["allOf", "anyOf", "unevaluated", "a lookahead", "many that are each quick", "a large pattern on a long text"],
)
def test_a_check_that_would_take_for_ever_stops_at_its_limit(schema, value, monkeypatch):
    monkeypatch.setattr(json_schema, "SECONDS", 0.05)
    with pytest.raises(json_schema.Uncheckable, match=r"went past the limit of 0\.05 s of processor time"):
        json_schema.value_error(value, schema)


def test_a_pattern_that_would_fill_the_memory_is_not_compiled():
    with pytest.raises(json_schema.Uncheckable, match="repeats to more than 100,000 characters"):
        json_schema.value_error("a", {"pattern": "(a{1000}){1000}"})


def test_a_long_text_is_matched_as_a_short_one_is():
    schema, text = {"pattern": "^[a-z$]{1,1000}[0-9]*$"}, "a$" + "0" * 20_000
    assert json_schema.value_error(text, schema) is None
    assert json_schema.value_error(text + "\n", schema)
    assert json_schema.value_error("a\n", schema)


def test_many_objects_are_found_unique_within_the_limit():
    assert json_schema.value_error([{"n": n} for n in range(20_000)], {"uniqueItems": True}) is None


@pytest.mark.parametrize("reference", ["#", "#/nowhere"])
def test_a_reference_that_leads_nowhere_is_reported(reference):
    with pytest.raises(json_schema.Uncheckable, match="leads nowhere"):
        json_schema.value_error(1, {"$ref": reference})


def test_a_reference_to_a_server_is_not_fetched(service):
    with pytest.raises(json_schema.Uncheckable, match="leads nowhere"):
        json_schema.value_error(1, {"$ref": f"{service.url}/schema"})
    assert service.requests == []
