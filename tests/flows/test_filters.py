"""Every template filter and test is compared with Jinja's own. Each difference is listed here with its reason."""

import inspect
import json
import re
from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from itertools import product

import jinja2
import pytest
from jinja2 import nodes

from flows.graph.templates import Expression, Scope, TemplateError, Text, dates
from flows.graph.templates.filters import FILTERS, TESTS
from qadra.core.errors import Invalid

JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, optimized=False)

TEXTS = ["", " ", "hello wORLD", "  two\n\nlines \n", "éCOLE straße İ 東京 🙂", "o'neil-smith (jr.) <b>&\"", "a_b 1,5"]
WHOLE = [0, 1, 7, -3, -4, 12, 10**30]
NUMBERS = [*WHOLE, 0.0, 0.5, 2.5, 3.0, -2.567, 1234.5678]
NUMERALS = ["42", "-7", "+7", " 12\n", "007", "3.9", "-3.9", "1e3", "١٢", "9" * 30, "1_000_000_000_000_000_000_001"]
NOT_NUMERALS = ["", "abc", "1,5", "0x1f", "--1", "1__0", None, [1], {}]
WORDS = [[], ["one"], ["b", "A", "a", "B", "b"], ["é", "Z", "É", "", "東"]]
SERIES = [[], [0], [3, -1, 2, 3, 0], [2.5, 1, -0.5, 1.0]]
LISTS = [*WORDS, *SERIES]
MIXED = [0, 1, "", "a", None, True, False, [], [0], {}, 1.5]
OBJECTS = [{}, {"b": 1, "A": 3, "a": 2, "C": -1}, {"é": "b", "items": "C", "": "a"}]
PEOPLE = [
    {"name": "bo", "age": 30, "home": {"city": "oslo"}, "tags": ["y", "a"], "admin": False, "boss": "Al"},
    {"name": "Cy", "age": -1, "home": {"city": "Rome"}, "tags": ["x"], "admin": True, "boss": None},
    {"name": "Bo", "age": 4.5, "home": {"city": "Oslo"}, "tags": ["Z"], "admin": True, "boss": "Al", "pet": "Rex"},
    {"name": "al", "age": 30, "home": {"city": "Århus"}, "tags": ["x"], "admin": False, "boss": None},
]
ROWS = [[], PEOPLE[:1], PEOPLE]
ANYTHING = [*MIXED, -3, 0.0, 1.0, "1", "é", {"a": None}]

BY_ATTRIBUTE = ["(attribute='name')", "(attribute='age')", "(attribute='home.city')", "(attribute='tags.0')"]
COMPARED = [
    (LISTS, ["", "(case_sensitive=true)", "(true)"]),
    (["", "bAaB"], ["", "(case_sensitive=true)"]),
    (ROWS, [*BY_ATTRIBUTE, "(attribute='name', case_sensitive=true)"]),
    ([[["b", 1], ["a", 2], ["B", 1]]], ["(attribute=0)", "(attribute=1)"]),
]
EXTREMES = [(inputs, [f"{given} | default('nothing')" for given in arguments]) for inputs, arguments in COMPARED]
ENDS = [([*LISTS, *TEXTS, *ROWS, [None], MIXED], [" | default('nothing')"])]
SIZED = [([*TEXTS, *LISTS, *OBJECTS, MIXED], [""])]
OF_TEXT = [([*TEXTS, *NUMBERS], [""])]
FALLBACKS = [(ANYTHING, ["", "('other')", "('other', true)", "(default_value=[1], boolean=true)", "(none, true)"])]
PICKED = [
    ([[], MIXED], ["", "('none')", "('string')", "('mapping')"]),
    (SERIES, ["('odd')", "('divisibleby', 3)", "('>', 0)", "('le', -0.5)", "('in', [1, 3])", "('eq', 3)"]),
    (WORDS, ["('equalto', 'a')", "('!=', 'é')", "('in', 'ab')"]),
    ([None, "", "a b", *OBJECTS], [""]),
]
PICKED_BY_ATTRIBUTE = [
    (ROWS, ["('admin')", "('boss')", "('boss', 'none')", "('pet', 'defined')", "('pet', 'undefined')"]),
    (
        ROWS,
        ["('age', 'gt', 4.5)", "('home.city', 'eq', 'Oslo')", "('tags.0', 'in', ['x', 'z'])", "('boss', 'ne', 'Al')"],
    ),
]

# For each filter, pairs of inputs and arguments. Every input is tried with every argument list of its pair.
FILTER_CASES = {
    "abs": [([*NUMBERS, True], [""])],
    "batch": [([*LISTS, MIXED], ["(1)", "(2)", "(5)", "(100)", "(0)", "(-1)"])],
    "capitalize": OF_TEXT,
    "count": SIZED,
    "d": FALLBACKS,
    "default": FALLBACKS,
    "dictsort": [
        (OBJECTS, ["", "(true)", "(case_sensitive=true)", "(by='value')", "(reverse=true)", "(true, 'value', true)"])
    ],
    "e": OF_TEXT,
    "escape": OF_TEXT,
    "first": ENDS,
    "float": [([*NUMBERS, *NUMERALS, True, False], [""]), ([*NOT_NUMERALS, "1.5"], ["(0.5)", "(default=none)"])],
    "format": [
        (["%s", "%d", "%i", "%5d|", "%-5d|", "%+05d", "%.2f", "%8.3e", "%G", "é %s%%"], ["(0)", "(-3)", "(1234.567)"]),
        (["%x", "%#X"], ["(255)", "(-255)"]),
        (["%s, %s", "%5s|%-5s|", "%.1s%s"], ["('éa', '')", "('%s', 2)"]),
        (["", "plain", "100%%"], [""]),
    ],
    "groupby": [(ROWS, ["('name')", "('age')", "(attribute='home.city')", "('tags.0')", "('admin')"])],
    "indent": [
        ([*TEXTS, "a\r\nb"], ["", "(2)", "(0)", "(-1)", "(width=1, first=true)", "(blank=true)", "(3, true, true)"])
    ],
    "int": [
        ([*NUMBERS, *NUMERALS, True, False], [""]),
        ([*NOT_NUMERALS, "nan", "inf", "5"], ["(-1)", "(default=none)"]),
    ],
    "items": [(OBJECTS, [""])],
    "join": [(LISTS, ["", "(', ')", "(d='→')", "(0)"]), (ROWS, [*BY_ATTRIBUTE, "('|', 'name')"])],
    "last": ENDS,
    "length": SIZED,
    "list": SIZED,
    "lower": OF_TEXT,
    "map": [
        (ROWS, [*BY_ATTRIBUTE, "(attribute='boss')", "(attribute='pet', default='')", "(attribute='a.b', default=0)"]),
        (WORDS, ["('upper')", "('length')", "('replace', 'b', 'c')", "('default', 'empty', boolean=true)"]),
        (SERIES, ["('abs')", "('int')", "('round', 0, method='ceil')"]),
        ([SERIES], ["('sum')", "('map', 'string')", "('join', '-')"]),
    ],
    "max": EXTREMES,
    "min": EXTREMES,
    "reject": PICKED,
    "rejectattr": PICKED_BY_ATTRIBUTE,
    "replace": [
        (TEXTS, ["('l', 'L')", "('l', '')", "('', '-')", "('東京', 'é')", "('l', 'll', 1)", "('l', 'x', -1)"]),
        ([*TEXTS, 1001], ["(1, 2)", "(old=' ', new='_', count=2)", "('l', 'x', count=0)"]),
    ],
    "reverse": SIZED,
    "round": [(NUMBERS, ["", "(2)", "(-1)", "(0, 'floor')", "(1, 'ceil')", "(precision=-2, method='ceil')"])],
    "select": PICKED,
    "selectattr": PICKED_BY_ATTRIBUTE,
    "sort": [
        *COMPARED,
        ([*LISTS, *OBJECTS], ["", "(reverse=true)", "(true, true)"]),
        (ROWS, ["(attribute='age,name')", "(attribute='name', reverse=true)"]),
    ],
    "string": OF_TEXT,
    "sum": [(SERIES, ["", "(start=10)", "(start=-0.5)"]), (ROWS, ["(attribute='age')", "('age', 1)"])],
    "title": OF_TEXT,
    "tojson": [([*MIXED, *NUMBERS, 'a "b"\n\\', {"a": [1, {"b": None}], "c": {}}], ["", "(2)", "(indent=0)", "(8)"])],
    "trim": [([*TEXTS, "\u00a0a\u3000", 101], ["", "('hD')", "(chars=' é🙂')", "('')", "(none)", "('11')"])],
    "truncate": [
        (
            [*TEXTS, "word " * 52, "word " * 53],
            [
                "",
                "(3)",
                "(9)",
                "(9, true)",
                "(length=9, leeway=0)",
                "(5, killwords=true, end='…')",
                "(0, false, '', 0)",
            ],
        )
    ],
    "unique": [*COMPARED, ([[1, 1.0, True, None, None, "1"]], [""])],
    "upper": OF_TEXT,
    "urlencode": [
        ([*TEXTS, *NUMBERS, *OBJECTS, "a/b?c=d&e+f", None, True], [""]),
        ([[], [["a b", "c/d"], ["a b", 1]], {"on": True, "off": None}], [""]),
    ],
    "wordcount": OF_TEXT,
}

OF_ANYTHING = [(ANYTHING, [""])]
ORDERED = [(NUMBERS, ["(0)", "(2.5)", "(-3)", "(3)"]), (TEXTS, ["('')", "('hello wORLD')"]), (SERIES, ["([0])"])]
EQUATED = [*ORDERED, (ANYTHING, ["(none)"]), ([True, False, None], ["(true)"]), (OBJECTS, ["({})"])]
SYMBOLS = ("==", "!=", "<", "<=", ">", ">=")
TEST_CASES = {
    **dict.fromkeys(["boolean", "defined", "false", "float", "integer", "iterable", "mapping"], OF_ANYTHING),
    **dict.fromkeys(["none", "sequence", "string", "true", "undefined"], OF_ANYTHING),
    **dict.fromkeys(["eq", "equalto", "ne", "==", "!="], EQUATED),
    **dict.fromkeys(["ge", "greaterthan", "gt", "le", "lessthan", "lt", "<", "<=", ">", ">="], ORDERED),
    "divisibleby": [(NUMBERS, ["(1)", "(3)", "(-2)", "(0.5)"])],
    "even": [(NUMBERS, [""])],
    "in": [
        ([*NUMBERS, None], ["([])", "([0, 2.5, none])", "(['a', 7])"]),
        (["", "a", "é", "A"], ["('')", "('café')", "(['a'])", "({'a': 1})"]),
    ],
    "number": [([value for value in ANYTHING if not isinstance(value, bool)], [""])],
    "odd": [(NUMBERS, [""])],
}

ON_WHAT_IS_NOT_SET = [
    "absent | default",
    "absent | d('other')",
    "absent | default(missing) | default(0)",
    "{}.absent | default(1)",
    "[1][5] | default(1)",
    "absent is defined",
    "absent is undefined",
    "absent is not defined",
    "{'a': none}.a is defined",
    "{}.a is defined",
]

NOT_IN_JINJA = [
    ("' a  b\\nc ' | split", ["a", "b", "c"]),
    ("'a,,é,' | split(',')", ["a", "", "é", ""]),
    ("'a→→b' | split(separator='→→')", ["a", "b"]),
    ("'' | split", []),
    ("'' | split(',')", [""]),
    ("none | split", []),
    ("(-1.5) | split('.')", ["-1", "5"]),
    ("""'{"b": [1, 2.0, null], "a": true}' | fromjson""", {"b": [1, 2.0, None], "a": True}),
    ("""' "é" ' | fromjson""", "é"),
    ("'-0.5' | fromjson", -0.5),
    ("'null' | fromjson", None),
    ("{'é': ['<', none]} | tojson | fromjson", {"é": ["<", None]}),
    ("none is null", True),
    ("[0, '', false, [], none] | select('null')", [None]),
]

# Under each reason, expressions with Qadra's result. Jinja gives another result, or fails.
DIFFERENCES = {
    "A value becomes text as JSON, and null as nothing, where Jinja would spell it as Python does.": [
        ("true | string", "true"),
        ("none | string", ""),
        ("['é', none] | string", '["é", null]'),
        ("[true, none, {'a': 1}] | join('|')", 'true||{"a": 1}'),
        ("['a', 'b'] | join(none)", "ab"),
        ("'%s|%s|%s' | format(true, none, ['a'])", 'true||["a"]'),
        ("'a-b' | replace('-', none)", "ab"),
        ("false | replace('a', 'A')", "fAlse"),
        ("none | capitalize", ""),
        ("none | lower", ""),
        ("none | title", ""),
        ("none | upper", ""),
        ("none | trim", ""),
        ("none | wordcount", 0),
        ("['a'] | escape", "[&#34;a&#34;]"),
        ("none | indent", ""),
        ("{'a': 1} | indent(1, true)", ' {"a": 1}'),
        ("1234567890 | truncate(4, leeway=0)", "1..."),
    ],
    "JSON is written for programs and models, not for an HTML page, so it keeps its characters and its order.": [
        ("'é <b> & \\'' | tojson", '"é <b> & \'"'),
        ("{'b': 1, 'a': 2} | tojson", '{"b": 1, "a": 2}'),
        ("{'é': 1, 'a': 2} | tojson(1)", '{\n "é": 1,\n "a": 2\n}'),
    ],
    "State holds only JSON, so no text is marked as escaped already.": [("'<' | e | e", "&amp;lt;")],
    "JSON has no infinity and no NaN.": [("'inf' | float(0)", 0), ("'nan' | float(0)", 0)],
    "A boolean is not a number in JSON.": [("true is number", False), ("false is number", False)],
    "Data has no methods, so an attribute is always a key.": [
        ("[{'a': 1}] | map(attribute='keys', default=0)", [0]),
        ("[{'a': 1}] | selectattr('items', 'defined')", []),
    ],
    "A path may go on through a name that is not set, as long as it ends in a default or in `is defined`.": [
        ("absent.deeper | default(1)", 1),
        ("absent.deeper is defined", False),
    ],
}

# Under each reason, expressions that Jinja accepts, with the words of Qadra's refusal.
REFUSALS = {
    "Jinja would guess that what is not a number is zero.": [
        ("'abc' | int", 'text ("abc") is not a number; give the filter a default'),
        ("none | int", "null is not a number"),
        ("'' | float", 'text ("") is not a number; give the filter a default'),
        ("[1] | float", "a list is not a number"),
    ],
    "Types are never mixed, as they are not in comparisons and arithmetic.": [
        ("[1, true] | sum", "a number is needed, not a boolean"),
        ("[[1], [2]] | sum(start=[])", "a number is needed, not a list"),
        ("true | round", "a number is needed, not a boolean"),
        ("'%d' | format(true)", 'the filter "format" cannot take'),
        ("5 | format", 'the filter "format" cannot take a number'),
        ("true is odd", "a number is needed, not a boolean"),
        ("'%d' is even", "a number is needed, not text"),
        ("'%d' is divisibleby(2)", "a number is needed, not text"),
        ("'1' is eq(1)", "cannot compare text"),
        ("1 is ne(true)", "cannot compare a number"),
        ("true is gt(false)", "cannot compare a boolean"),
        ("'1' is in([1, 2])", "cannot compare text"),
        ("1 is in({'1': 0})", "cannot look for a number"),
        ("[1, 'a'] | select('eq', 1)", "cannot compare text"),
    ],
    "Where a list is meant, Jinja would go through a text's characters or an object's keys.": [
        ("'abc' | batch(2)", "it needs a list"),
        ("{'a': 1} | first", "it needs a list"),
        ("{'a': 1} | last", "it needs a list"),
        ("'abc' | groupby(0)", "it needs a list"),
        ("'abc' | join('-')", "it needs a list"),
        ("{'a': 1} | join", "it needs a list"),
        ("{'a': 1} | map('upper')", "it needs a list"),
        ("none | map('upper')", "it needs a list"),
        ("{} | sum", "it needs a list"),
    ],
    "Only `default` and `is defined` take what is not set, and no list can hold it.": [
        ("absent | items", '"absent" is not set'),
        ("absent is none", '"absent" is not set'),
        ("absent is string", '"absent" is not set'),
        ("[{}] | map(attribute='a') | map('default', 0)", '"a" is not set'),
    ],
    "The time and the memory that a template takes are bounded.": [
        ("'%1000d' | format(1)", "its fields must be like %s, %5d or %.2f"),
        ("'%*d' | format(3, 1)", "its fields must be like %s, %5d or %.2f"),
        ("1.5 | round(101)", "the precision must be within 100 digits"),
        ("[1] | tojson(9)", "the indent must be from 0 to 8"),
        ("[1] | tojson(-1)", "the indent must be from 0 to 8"),
        (f"'a' | trim('{''.join(map(chr, range(0x4E00, 0x4E00 + 257)))}')", "at most 256 different characters"),
    ],
    "These arguments of Jinja's are not implemented, and must not be ignored.": [
        ("[1] | batch(2, fill_with=0)", "unexpected keyword argument 'fill_with'"),
        ("[1] | batch(2, 0)", 'the filter "batch" cannot take'),
        ("[1] | batch(linecount=2)", "unexpected keyword argument 'linecount'"),
        ("'%(a)s' | format(a=1)", "unexpected keyword argument 'a'"),
        ("'%r' | format(1)", "its fields must be like %s, %5d or %.2f"),
        ("[{}] | groupby('a', default=0)", "unexpected keyword argument 'default'"),
        ("[{'a': 'b'}] | groupby('a', case_sensitive=true)", "unexpected keyword argument 'case_sensitive'"),
        ("'a' | indent('> ')", 'a number is needed, not text ("> ")'),
        ("'ff' | int(base=16)", "unexpected keyword argument 'base'"),
        ("'ff' | int(0, 16)", 'the filter "int" cannot take'),
        ("'a' | replace('a', 'b', none)", 'the filter "replace" cannot take'),
        ("4 is divisibleby(num=2)", "unexpected keyword argument 'num'"),
        ("4 is in(seq=[4])", "unexpected keyword argument 'seq'"),
    ],
    "A group is a plain pair, to be unpacked or indexed.": [
        ("([{'a': 1}] | groupby('a'))[0].grouper", 'grouper" is not set'),
        ("[{'a': 1}] | groupby('a') | map(attribute='list')", '"list" is not set'),
    ],
}

MISTAKES = [
    ("absent | upper", '"absent" is not set'),
    ("'a' | abs", 'the filter "abs" cannot take text'),
    ("none | length", 'the filter "length" cannot take null'),
    ("5 | list", 'the filter "list" cannot take a number'),
    ("none | reverse", 'the filter "reverse" cannot take null'),
    ("[] | items", 'the filter "items" cannot take a list'),
    ("[] | dictsort", 'the filter "dictsort" cannot take a list'),
    ("{} | dictsort(by='size')", 'either "key" or "value"'),
    ("[] | first", '"the first of an empty list" is not set'),
    ("[] | last", '"the last of an empty list" is not set'),
    ("'' | first", '"the first of empty text" is not set'),
    ("'' | last", '"the last of empty text" is not set'),
    ("[] | max", "sequence was empty"),
    ("[] | min", "sequence was empty"),
    ("[1, 'a'] | sort", 'the filter "sort" cannot take a list'),
    ("[1, none] | max", 'the filter "max" cannot take a list'),
    ("[[1], [1]] | unique", 'the filter "unique" cannot take a list'),
    ("['1'] | sum", "a number is needed, not text"),
    ("[1, none] | sum", "a number is needed, not null"),
    ("'1.5' | round", "a number is needed, not text"),
    ("1.5 | round(0, 'up')", "method must be common, ceil or floor"),
    ("'%s %s' | format(1)", "not enough arguments"),
    ("'abc' | truncate(2)", "expected length >= 3, got 2"),
    ("'abc' | truncate(5, leeway=-1)", "expected leeway >= 0, got -1"),
    ("[1] | urlencode", 'the filter "urlencode" cannot take a list'),
    ("[{'name': 1}] | map(attribute='nane')", 'did you mean "name"'),
    ("[{}] | join(attribute='a')", '"a" is not set'),
    ("[{}] | sum(attribute='a')", '"a" is not set'),
    ("[{}] | selectattr('a')", '"a" is not set'),
    ("[{}] | rejectattr('a', 'eq', 1)", '"a" is not set'),
    ("[{'a': 1}, {}] | sort(attribute='a')", '"a" is not set'),
    ("[{'a': 1}, {}] | groupby('a')", '"a" is not set'),
    ("[1] | map('unheard_of')", 'there is no filter "unheard_of"'),
    ("[1] | select('unheard_of')", "unheard_of"),
    ("1 is divisibleby(0)", "division by zero"),
    ("none is lt(1)", "cannot compare null"),
]


def plain(value):
    """Jinja's result is turned into JSON data: its generators and tuples become lists."""
    if isinstance(value, jinja2.Undefined):
        return str(value)  # this raises Jinja's error
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    return [plain(item) for item in value] if isinstance(value, Iterable) and not isinstance(value, str) else value


@cache
def compiled(source):
    return JINJA.compile_expression(source, undefined_to_none=False)


def jinjas(source, **state):
    """Results are compared as JSON, because in Python 1, 1.0 and True are equal, as are objects in another order."""
    return json.dumps(plain(compiled(source)(**deepcopy(state))))


def ours(source, **state):
    given = deepcopy(state)
    result = json.dumps(Expression(source).evaluate(Scope(given)))
    assert given == state, f"{source} changed its input"
    return result


def with_reasons(table):
    return [pytest.param(*row, reason, id=row[0][:60]) for reason, rows in table.items() for row in rows]


def filter_expressions(name):
    return [(f"x | {name}{given}", x) for pair in FILTER_CASES[name] for x, given in product(*pair)]


def used(kind, sources):
    return [node for source in sources for node in JINJA.parse(f"{{{{ {source} }}}}").find_all(kind)]


@pytest.mark.parametrize("name", FILTER_CASES)
def test_a_filter_gives_what_jinjas_gives(name):
    cases = filter_expressions(name)
    assert len(cases) >= 3
    for source, x in cases:
        assert ours(source, x=x) == jinjas(source, x=x), f"{source}, where x is {x!r}"


@pytest.mark.parametrize("name", TEST_CASES)
def test_a_test_gives_what_jinjas_gives(name):
    results = set()
    for x, given in (case for pair in TEST_CASES[name] for case in product(*pair)):
        by_name = f"[x] | select('{name}'{given.replace('(', ', ', 1) or ')'} | list"
        for source in [by_name] if name in SYMBOLS else [by_name, f"x is {name}{given}", f"x is not {name}{given}"]:
            assert ours(source, x=x) == jinjas(source, x=x), f"{source}, where x is {x!r}"
        results.add(ours(by_name, x=x) != "[]")
    assert results == {"defined": {True}, "undefined": {False}}.get(name, {True, False})


@pytest.mark.parametrize("source", ON_WHAT_IS_NOT_SET)
def test_what_is_not_set_is_defaulted_and_tested_as_in_jinja(source):
    assert ours(source) == jinjas(source)


@pytest.mark.parametrize(
    "source",
    [
        "{% for city, rows in x | groupby('home.city') %}{{ city }}: {{ rows | join('+', 'name') }}; {% endfor %}",
        "{% for key, value in x[0].home | items %}{{ key }}={{ value }}{% endfor %}",
        "{% for key, value in x[0].home | dictsort %}{{ key }}={{ value }}{% endfor %}",
        "{% for pair in x | batch(3) %}{{ pair | map(attribute='name') | join }}/{% endfor %}",
        "{{ x | rejectattr('admin') | map(attribute='name') | map('title') | sort | reverse | join(' & ') | e }}",
    ],
)
def test_filters_are_looped_over_and_chained_as_in_jinja(source):
    assert Text(source).render(Scope({"x": PEOPLE})) == JINJA.from_string(source).render(x=PEOPLE) != ""


@pytest.mark.parametrize(("source", "result"), NOT_IN_JINJA)
def test_a_filter_or_test_that_jinja_lacks_gives(source, result):
    assert ours(source) == json.dumps(result)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("'' | fromjson", "not valid JSON: line 1, column 1"),
        ("'{a: 1}' | fromjson", "not valid JSON: line 1, column 2"),
        ("'NaN' | fromjson", "JSON has no number nan"),
        ("none | fromjson", 'the filter "fromjson" cannot take null'),
        ("'a' | split('')", "empty separator"),
        ("'a1' | split(1)", 'the filter "split" cannot take'),
    ],
)
def test_a_filter_that_jinja_lacks_refuses_bad_input(source, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        ours(source)


@pytest.mark.parametrize(("source", "result", "reason"), with_reasons(DIFFERENCES))
def test_a_result_differs_from_jinjas_on_purpose(source, result, reason):
    assert ours(source) == json.dumps(result), reason
    try:
        theirs = jinjas(source)
    except (TypeError, AttributeError, jinja2.UndefinedError):
        theirs = "a failure"
    assert theirs != json.dumps(result)


@pytest.mark.parametrize(("source", "cause", "reason"), with_reasons(REFUSALS))
def test_what_jinja_accepts_is_refused_on_purpose(source, cause, reason):
    jinjas(source)
    with pytest.raises(TemplateError) as refusal:
        ours(source)
    assert cause in refusal.value.message, reason


@pytest.mark.parametrize(("source", "cause"), MISTAKES)
def test_what_jinja_fails_on_is_refused_with_its_cause(source, cause):
    with pytest.raises((TypeError, AttributeError, AssertionError, ZeroDivisionError, jinja2.TemplateError)):
        jinjas(source)
    with pytest.raises(TemplateError, match=re.escape(cause)):
        ours(source)


def test_trim_takes_every_one_of_the_most_characters_that_it_allows():
    characters = "".join(map(chr, range(0x4E00, 0x4E00 + 256)))
    assert ours("(x ~ 'a' ~ x) | trim(x * 2)", x=characters) == '"a"'


def test_every_filter_and_every_test_has_a_case():
    literal = [source for source, _ in NOT_IN_JINJA]
    own_filters = {node.name for node in used(nodes.Filter, literal)} - JINJA.filters.keys()
    own_tests = {node.name for node in used(nodes.Test, literal)} - JINJA.tests.keys()
    assert FILTER_CASES.keys() | own_filters | dates.FILTERS.keys() == FILTERS
    assert TEST_CASES.keys() | own_tests == TESTS.keys()


def test_every_argument_of_jinjas_filters_is_compared_or_refused():
    sources = {source for name in FILTER_CASES for source, _ in filter_expressions(name)}
    sources |= {source for rows in REFUSALS.values() for source, _ in rows}
    tried = {(node.name, keyword.key) for node in used(nodes.Filter, sources) for keyword in node.kwargs}
    documented = set()
    for name in FILTER_CASES:
        function = JINJA.filters[name]
        # The first parameter is the value, unless Jinja passes its environment or context before that.
        parameters = list(inspect.signature(function).parameters.values())[1:]
        parameters = parameters[hasattr(inspect.unwrap(function), "jinja_pass_arg") :]
        documented |= {(name, each.name) for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD}
    assert ("sort", "case_sensitive") in documented
    assert documented - tried == set()
