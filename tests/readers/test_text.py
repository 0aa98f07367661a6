"""Web pages, mail, CSV and plain text, and the passages of their tables."""

import asyncio
import os
import random
import threading
import time
from email.message import EmailMessage
from functools import partial

import pytest

from flows.files import isolation
from flows.files.text import UnreadableFile
from knowledge.index import chunking
from knowledge.nodes import external
from tests.graphs import line, node
from tests.knowledge.library import add_file, sources, texts
from tests.knowledge.uploads import upload
from tests.readers.samples import RATES, read

RATES_HTML = """<table><tr><th>City<th>Director<th>Manager<th>Staff<tr><td><p>Leeds</p><td>500<td>400<td>400
<tr><td rowspan=2>York<td colspan=2>480<td>350<tr><td>470<td>390<td>340</table>"""


def test_a_web_page_gives_what_a_browser_shows():
    page = f"""<meta charset="windows-1252"><title>Café</title><header>Acme Ltd</header><nav>Menu</nav><main>
        <p>10<sup>6</sup> of H<sub>2</sub>O on the 1<sup>st</sup>, <s>£5</s> <a href="https://example.com/a">£4</a>
        <p hidden>Draft<p style="display: none">Draft<ol type=a start=2><li>Pay<ul><li>soon</ul><li>Cancel</ol>
        <p>Amount <input value="1840.00"> <input type=checkbox checked> <input type=hidden value=token>
        <select><option>Red<option selected>Blue</select> <math><mfrac><mi>a</mi><mn>2</mn></mfrac></math></p>
        <table><tr><td>{RATES_HTML}<td>Beside it</table></main></body></html><footer>Confidential</footer>"""
    found = read("rates.html", page.encode("cp1252"))
    assert found.title == "Café"
    assert found.text.split("\n\n") == [
        "Acme Ltd",
        "10⁶ of H₂O on the 1st, ~~£5~~ [£4](https://example.com/a)",
        "b. Pay\n  - soon\nc. Cancel",
        "Amount 1840.00 ☑ Blue $\\frac{a}{2}$",
        RATES,
        "Beside it",
        "Confidential",
    ]


def test_tags_that_are_never_closed_and_a_style_that_strikes_out_are_read():
    page = "<font>" * 900 + '<span style="text-decoration: line-through">£5</span> £4'
    assert read("old.html", page).text == "~~£5~~ £4"


def test_a_mail_gives_its_headers_its_html_and_its_attachments():
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë <zoe@example.com>", "Café rates"
    mail.set_content("See the table.")
    mail.add_alternative(RATES_HTML, subtype="html")
    mail.add_attachment("Pay £5 by May.", filename="terms.txt", charset="cp1252")
    mail.add_attachment(b"MZ", "application", "octet-stream", filename="tool.exe")
    found = read("rates.eml", mail.as_bytes())
    headers = "From: Zoë <zoe@example.com>\nSubject: Café rates\nAttachments: terms.txt, tool.exe"
    assert (found.title, found.text) == ("Café rates", f"{headers}\n\n{RATES}\n\n## terms.txt\n\nPay £5 by May.")
    assert found.warnings == ["tool.exe: cannot read .exe files"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
def test_a_byte_order_mark_gives_the_encoding(encoding):
    assert read("note.txt", "Café\r\n28 days".encode(encoding), "cp1252").text == "Café\n28 days"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "cp1252"])
def test_without_a_mark_the_advice_is_the_encoding_that_works(encoding):
    with pytest.raises(UnreadableFile, match=f"such as {encoding}$"):
        read("note.txt", "Café".encode(encoding))
    assert read("note.txt", "Café".encode(encoding), encoding).text == "Café"


def test_each_passage_of_a_long_table_has_the_header(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    rows = "".join(f"Part{n:03};{n},50;00{n}\n" + "\n" * (n == 9) for n in range(240))
    add_file(operator, "parts.csv", f"Stock list;;\n\npart;price;code\n{rows}")
    head = "| part | price | code |\n| --- | --- | --- |\n"
    assert texts(operator, "Part000")[0].startswith(f"Stock list\n\n{head}| Part000 | 0,50 | 000 |\n")
    assert (last := texts(operator, "Part239")[0]).startswith(head)
    assert last.endswith("| Part239 | 239,50 | 00239 |")


@pytest.mark.parametrize(
    ("top", "header"),
    [
        ("part,city,price,count\n,,$,", "| part | city | price $ | count |"),
        ("Item,,Stock,\npart,city,price,count", "| Item part | Item city | Stock price | Stock count |"),
        ("part,city,price,count\nNut,Hull,ask,many", "| part | city | price | count |"),
    ],
)
def test_a_second_row_of_units_or_names_is_part_of_the_header(top, header):
    assert read("a.csv", f"```csv\n{top}\nBolt,York,4,9\nPin,Leeds,5,8\n```\n").text.split("\n")[0] == header


def test_read_document_gives_a_web_page_as_markdown_and_a_csv_file_as_it_is(operator):
    flow = operator.save(line(node("ReadDocument", file="file")))
    for name, content, text in (("a.html", RATES_HTML, RATES), ("a.csv", "a;b\n1;2", "a;b\n1;2")):
        assert operator.run(flow, {"file": upload(operator, name, content)})["state"]["n1"]["text"] == text


def test_a_cancelled_step_starts_no_more_parsers(monkeypatch):
    mail = EmailMessage()
    mail["Subject"] = "Rates"
    mail.add_attachment(RATES_HTML, subtype="html", filename="rates.html")
    started, has_started, is_cancelled, submit = [], threading.Event(), threading.Event(), isolation.submit

    def held(parse):
        started.append(parse)
        has_started.set()
        is_cancelled.wait()
        return submit(parse)

    async def cancel():
        reading = asyncio.create_task(external._read(None, "a.eml", "mail", mail.as_bytes, ""))
        await asyncio.to_thread(has_started.wait)
        reading.cancel()
        await asyncio.wait([reading])
        is_cancelled.set()

    monkeypatch.setattr(isolation, "submit", held)
    asyncio.run(cancel())  # which waits for the reading's thread
    assert len(started) == 1


def test_a_stray_nul_is_named():
    with pytest.raises(UnreadableFile, match="line 2 has a NUL character"):
        read("a.log", "The job has started.\nIt \0 has ended.")


def test_a_csv_file_that_is_no_sound_table_is_kept_with_a_warning():
    assert "row 3 has more values than the header" in read("a.csv", "a,b\n1,2\n3,4,5\n6,7").warnings[0]
    found = read("a.csv", 'a,b\n"1,2\n3,4')
    assert (found.text, "a quotation mark opens" in found.warnings[0]) == ('a,b\n"1,2\n3,4', True)


@pytest.mark.parametrize(("columns", "longest"), [(3, 2), (8, 60), (2, 900), (300, 1)])
def test_however_wide_a_table_is_each_word_is_in_a_passage_under_its_heading(columns, longest):
    chance = random.Random(columns)
    rows = [
        [f"r{r}"] + [" ".join([f"r{r}c{c}"] * chance.randint(1, longest)) for c in range(1, columns)] for r in range(90)
    ]
    lines = [[f"c{c}" for c in range(columns)], ["---"] * columns, *rows]
    first, *passages = chunking.passages(
        "Before. " * 99 + "\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in lines)
    )
    seen = set()
    for passage in passages:
        assert len(passage) <= chunking.PASSAGE_CHARACTERS
        names, _, *body = (line[2:-2].split(" | ") for line in passage.split("\n"))
        for key, *values in body:
            assert [set(value.split()) for value in values] == [{key + name} for name in names[1:]]
            seen |= {key + name for name in names[1:]}
    assert (first.startswith("Before."), len(seen)) == (True, 90 * (columns - 1))


def test_a_word_is_found_without_the_mark_of_its_footnote(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    add_file(operator, "a.txt", "The deposit¹² covers 10⁶ km².")
    assert [sources(operator, query) for query in ("deposit", "km2", "106")] == [["a.txt"], ["a.txt"], []]


def test_a_parser_may_print_and_one_that_crashes_or_stalls_fails_only_its_file():
    assert isolation.submit(partial(print, "noise")).result() is None
    with pytest.raises(UnreadableFile, match="it is damaged, or reading it takes more than"):
        isolation.submit(os.abort).result()
    hurried = isolation.Lane("hurried", at_once=1, seconds=0, memory_bytes=1 << 30)
    with pytest.raises(UnreadableFile, match="takes more than 0 s"):
        isolation.submit(partial(time.sleep, 60), hurried).result()
