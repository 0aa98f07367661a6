"""Dates and times in templates."""

import random
import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from flows.graph.templates import Expression, Scope, TemplateError, as_text

MANUAL = (Path(__file__).parents[2] / "docs" / "dates.md").read_text(encoding="utf-8")


def evaluate(source, **state):
    return Expression(source).evaluate(Scope(state))


def test_each_example_in_the_manual_gives_what_it_says():
    examples = re.findall(r"^\| `(.+)` \| `(.+)` \|$", MANUAL, re.MULTILINE)
    assert len(examples) > 10
    for source, result in examples:
        assert as_text(evaluate(source.replace("\\|", "|"))) == result


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("'2028-02-29' | date_add(years=1)", "2029-02-28"),
        ("'2027-01-31' | date_add(months=-2)", "2026-11-30"),
        ("'2027-01-31' | date_add(hours=1.5)", "2027-01-31T01:30:00"),
        ("'2027-03-27T09:00:00+01:00' | date_add(hours=24, zone='Europe/Berlin')", "2027-03-28T10:00:00+02:00"),
        ("'2027-10-31T02:30:00+01:00' | date_add(minutes=5, zone='Europe/Berlin')", "2027-10-31T02:35:00+01:00"),
        ("'2027-03-28 02:30' | parse_date(zone='Europe/Berlin')", "2027-03-28T03:30:00+02:00"),
        ("'2027-01-31T09:00:00.250Z' | date_add(seconds=1)", "2027-01-31T09:00:01.250Z"),
        ("'1/5/27 3:04 PM' | parse_date('%-m/%-d/%y %I:%M %p')", "2027-01-05T15:04:00"),
        ("'1701011200' | parse_date", "2023-11-26T15:06:40Z"),
        ("'1701011200.000200' | parse_date", "2023-11-26T15:06:40.000200Z"),
        ("'2027-01-31t09:00:00z' | parse_date", "2027-01-31T09:00:00Z"),
        ("20270131 | parse_date('%Y%m%d')", "2027-01-31"),
        ("'2027-01-05' | format_date('%Y年%-m月%-d日, 100%%')", "2027年1月5日, 100%"),
        ("'2027-02-01T00:30:00+01:00' | date_diff('2027-01-31')", 1),
        ("['2027-01-31'] | map('date_add', days=1) | first", "2027-02-01"),
        ("'2027-01-31T09:00:00+01:00' in ['2027-01-31T08:00:00.000Z']", True),
        ("'2027-01-31T08:00:00.0000001Z' == '2027-01-31T08:00:00.0000002Z'", False),
        ("'2027-01-31T08:00:00Z' < '2027-01-31T08:00:00.5Z'", True),
        ("'2027-01-31' < '2027-01-31T08:00:00Z'", True),
    ],
)
def test_awkward_dates_come_out_right(source, result):
    assert evaluate(source) == result


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("'03/04/2027' | parse_date", "parse_date('%d/%m/%Y')"),
        ("1801382400000 | parse_date", "divide milliseconds"),
        ("'1701011200' | date_add(days=1)", "read it first"),
        ("'2027-01-31+01:00' | parse_date", "not an ISO 8601"),
        ("'2027-02-30' | parse_date", "out of range"),
        ("'2027-01-31 03:04 PM' | parse_date('%Y-%m-%d %H:%M %p')", "%p needs %I"),
        ("'31.01.' | parse_date('%d.%m.')", "no year"),
        ("'2027-01-31' | format_date('YYYY-MM-DD')", "no codes"),
        ("'2027-01-31' | format_date('%9999Y')", 'no code "%9"'),
        ("'2027-01-31T09:00' | in_zone('UTC')", "has no offset"),
        ("'2027-01-31T09:00Z' | date_diff('2027-01-31T09:00')", "has no offset"),
        ("'2027-01-31T09:00Z' | in_zone('Europe/Berln')", "Europe/Berlin"),
        ("'2027-01-31' | date_add(day=1)", '"days"'),
        ("'2027-01-31' | date_add(days='1')", "whole number"),
        ("'9999-12-31' | date_add(days=1)", "outside the years"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(source, cause):
    with pytest.raises(TemplateError, match=re.escape(cause)):
        evaluate(source)


def test_times_with_offsets_compare_and_sort_as_the_instants_that_they_name():
    chance = random.Random(1)
    for _ in range(100):
        moments = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=chance.randrange(6)) for _ in range(5)]
        moments = [each.astimezone(timezone(timedelta(minutes=30 * chance.randrange(-20, 20)))) for each in moments]
        rows = [{"at": each.isoformat()} for each in moments]
        for symbol, holds in (("<", moments[0] < moments[1]), ("==", moments[0] == moments[1])):
            assert evaluate(f"rows[0].at {symbol} rows[1].at", rows=rows) is holds
        assert evaluate("rows | sort(attribute='at')", rows=rows) == [{"at": m.isoformat()} for m in sorted(moments)]
        assert evaluate("rows | map(attribute='at') | max", rows=rows) == max(moments).isoformat()
        assert evaluate("(rows | min(attribute='at')).at", rows=rows) == min(moments).isoformat()
