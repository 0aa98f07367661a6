"""A prompt is Markdown, and what is filled into it stays text."""

import random
import re
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from qadra.core.invisible import escape
from qadra.web.markdown import render_prompt
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit

PIECES = [
    *"|*_`\\[]()<>#&!\"'~:/?%= \t\n",
    *("\n\n", "```", "---", "1. ", "    ", "**", "[x](y)", "<b>", "&amp;", "https://example.invalid/a", "\u202e"),
    *("v0123456789abcdefx0x", "{0}", "\\1", "é", "word"),
]
AROUND = [
    *("$", "# $", "- $\n- $", "$. next", "> $", "**$** and _$_", "`$`", "```\n$\n```", "$\n$\n$", "[$]: $", "[$]($ x)"),
    *("| $ | b |\n|---|--:|\n| $ | $ |\n| `$` | *$* |", "[$](https://example.invalid/a/x$?q=$)", "<$>", "\\$", "&$;"),
]


def drawn(template, values):
    """Render `template` with each $ replaced by the next value."""
    text, slices = "", []
    for literal, value in zip(template.split("$"), [*values, None], strict=True):
        text += literal
        if value is not None:
            slices.append((len(text), len(text := text + value)))
    return BeautifulSoup(render_prompt(text, slices), "html.parser", preserve_whitespace_tags={"bdi"})


def structure(page):
    tags = page.find_all(lambda tag: tag.name != "bdi")
    return [(tag.name, sorted(tag.attrs), [each.name for each in tag.parents]) for tag in tags]


def test_no_value_changes_the_structure_and_each_is_shown_as_it_is():
    chance = random.Random(16)
    for _ in range(300):
        template = "\n\n".join(chance.sample(AROUND, 3))
        names = [f"plain{n}n" for n in range(template.count("$"))]
        values = {name: "".join(chance.choices(PIECES, k=chance.randrange(6))) for name in names}
        plain, hostile = drawn(template, names), drawn(template, values.values())
        assert structure(hostile) == structure(plain), (template, values)
        parts = re.split(r"(plain\d+n)", plain.text)
        assert hostile.text == "".join(escape(values[part]) if part in values else part for part in parts)
        for expected, link in zip(plain("a"), hostile("a"), strict=True):
            parts = zip(*(each["href"].split("/a/x")[1].split("?q=") for each in (expected, link)), strict=True)
            assert all(unquote(part) == values[name] and not set(part) & set("/?#&") for name, part in parts)


@pytest.mark.parametrize(
    ("address", "values", "href", "words"),
    [
        ("$", ["https://example.invalid/a b"], "https://example.invalid/a%20b", "open (example.invalid)"),
        ("$/$", ["http://example.invalid:81", "a/b"], "http://example.invalid:81/a%2Fb", "open (example.invalid:81)"),
        ("https://$.invalid/", ["shop"], "https://shop.invalid/", "open (shop.invalid)"),
        ("https://a.invalid$", [".b.invalid"], "https://a.invalid.b.invalid", "open (a.invalid.b.invalid)"),
        ("$", ["https://аpple.invalid"], "https://xn--pple-43d.invalid", "open (xn--pple-43d.invalid)"),  # noqa: RUF001
        ("/executions/$/", ["7"], "/executions/7/", "open"),
        ("$", ["javascript:alert(1)"], None, "open (javascript:alert(1))"),
        ("$:x", ["data"], None, "open (data:x)"),
        ("$", ["/logout/"], None, "open (/logout/)"),
        ("$", ["https://a.invalid@b.invalid"], None, "open (https://a.invalid@b.invalid)"),
        ("/$/b.invalid", [""], None, "open (//b.invalid)"),
        ("/orders/$/pay", [".."], None, "open (/orders/../pay)"),
    ],
)
def test_a_value_that_says_where_a_link_leads_is_checked_and_shown(address, values, href, words):
    page = drawn(f"[open]({address})", values)
    assert (page.a and page.a["href"], page.text.strip()) == (href, words)


def test_a_prompt_is_plain_text_if_markdown_would_hide_a_value():
    for template in ("| a |\n|---|\n| 1 | $ |", "```$\nx\n```"):
        assert drawn(template, ["9,000"]).text == template.replace("$", "9,000")


def test_unseen_characters_are_escaped_unless_they_spell_a_word_or_an_emoji():
    scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    for ordinary in ("می\u200cکنم", "क्\u200dष", "👩🏽\u200d💻", "❤\ufe0f\u200d🔥", "ไป\u200bมา", scotland):
        assert drawn(f"{ordinary} $", [ordinary]).text.split() == [ordinary] * 2
    for deceptive in (
        "pay\u200dpal",
        "1\u200c0",
        "می\u200c\u200cخ",
        "می\u202eخ",
        "👩\u200dx",
        "🏴\U000e0067\U000e007f",
    ):
        assert "\\u" in drawn("$", [deceptive]).text


def test_a_loop_builds_a_table_on_the_card_and_the_api_s_prompt_stays_plain(operator, approver):
    table = "| Item | Sum |\n|---|--:|\n{% for row in rows %}| {{ row }} | **9** |\n{% endfor %}"
    rows = {"rows": ["a | b", "*c*\nd"]}
    sign_off = graph("start>sign:approved>end", sign=node("Approval", message=table))
    for flow in (line(asks(prompt=table, role="approver")), sign_off):
        [question] = operator.run(flow, rows)["waiting"]
        assert "| a | b | **9** |" in question["prompt"]
        page = visit(approver).get(f"/inbox/{question['wait_id']}/").page
        assert [cell.text for cell in page.select("article td")] == ["a | b", "9", "*c*\nd", "9"]
        assert len(page.select("td.align-right > strong")) == 2
