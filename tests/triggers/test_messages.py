"""What a mail's bytes become. `test_mailbox` shows the same names reaching a flow."""

from datetime import UTC, datetime

import pytest

from flows.triggers.mailbox import messages
from qadra.core.errors import Invalid
from tests.triggers.dovecot import mail

ARRIVED = datetime(2026, 1, 2, tzinfo=UTC)


def read(content):
    found = messages.read(bytes(content), arrived_at=ARRIVED)
    return found.names | {"attachments": {part.name: part.content for part in found.attachments}}


def raw(headers, body=b"Hi"):
    return b"From: a@example.org\r\n" * (b"From:" not in headers) + headers + b"\r\n\r\n" + body


def typed(charset, body):
    return raw(b"Content-Type: text/plain; charset=" + charset, body)


def test_text_is_read_in_whatever_character_set_it_really_has():
    for content, name, right in [
        (typed(b"iso-8859-1", b"\x93Gr\xf6\xdfe\x94 \x80"), "text", "“Größe” €"),
        (typed(b"iso-8859-1", "Größe".encode()), "text", "Größe"),
        (typed(b"us-ascii", "Größe".encode()), "text", "Größe"),
        (typed(b"gb2312", "镕 你好".encode("gbk")), "text", "镕 你好"),
        (typed(b"ks_c_5601-1987", "안녕".encode("cp949")), "text", "안녕"),
        (typed(b"iso-2022-jp", "こんにちは".encode("iso-2022-jp")), "text", "こんにちは"),
        (typed(b"koi8-r", "Привет".encode("koi8-r")), "text", "Привет"),
        (typed(b"unicode_escape", rb"\x41"), "text", r"\x41"),
        (raw("Subject: Größe =?utf-8?q?=E2=82?=\r\n =?utf-8?q?=AC?= x".encode()), "subject", "Größe € x"),
        (raw(b"Subject: =?utf-8?q?a=0D=0ABcc:_x?="), "subject", "a Bcc: x"),
        (raw(b"From: =?utf-8?q?M=C3=BCller=2C_<boss@x.org>?= <m@x.org>"), "from", "m@x.org"),
        (raw(b'From: "Doe, Jo" <jo@x.org>'), "from_name", "Doe, Jo"),
        (raw(b"Reply-To: Desk <desk@x.org>"), "reply_to", "desk@x.org"),
        (raw(b"To: undisclosed-recipients:;"), "to", []),
        (raw(b"To: a@x.org\r\nTo: b@x.org"), "to", ["a@x.org", "b@x.org"]),
        (raw(b"Date: yesterday"), "date", "2026-01-02T00:00:00+00:00"),
    ]:
        assert (read(content)[name], read(content)["problems"]) == (right, []), content


def test_a_malformed_mail_gives_what_it_has_and_says_what_is_wrong():
    mixed = b"Content-Type: multipart/mixed; boundary=b"
    for content, text, problem in [
        (typed(b"x-martian", b"Caf\xe9"), "Café", "cannot be read as x-martian"),
        (typed(b"utf-8", "€ ".encode() + b"\xff"), "€ \ufffd", "cannot be read as utf-8"),
        (raw(b"Subject: Caf\xe9"), "Hi", "the header Subject"),
        (raw(b"From: nobody"), "Hi", "no address"),
        (raw(mixed, b"No parts"), "No parts", "cannot be told apart"),
        (raw(mixed, b"--b\r\n\r\nCut of"), "Cut of", "ends in the middle"),
        (raw(b"Content-Transfer-Encoding: base64", b"SG!k="), "Hi", "base64 is damaged"),
        (raw(b"no colon here"), "no colon here\n\nHi", "a header is malformed"),
    ]:
        found = read(content)
        assert found["text"] == text, content
        assert problem in " ".join(found["problems"]), content


def test_a_mail_with_only_html_has_text():
    html = """<html><head><title>T</title><style>p {color: red}</style></head><body><p>Gr&ouml;ße <b>4</b>2,<br>
        see <a href="https://x.org/1">the order</a> or <a href="https://x.org/">https://x.org</a></p><script>x()</script>
        <table><tr><td>Tea</td><td>3</td></tr><tr><td>Jam</td><td>1</td></tr></table><ul><li>One<li>Two</ul>"""
    found = read(raw(b"Content-Type: text/html; charset=utf-8", html.encode()))
    words = "Größe 42,\nsee the order (https://x.org/1) or https://x.org\n\nTea | 3\nJam | 1\n\n- One\n- Two"
    assert (found["text"], found["html"]) == (words, html)
    assert read(raw(b"Content-Type: text/html", b"<div>" * 5000 + b"deep"))["text"] == "deep"
    assert read(raw(b"Content-Type: text/html", b""))["text"] == ""


def test_every_part_is_the_text_or_an_attachment():
    message = mail(text="Plain")
    message.add_alternative("<p>Rich</p>", subtype="html")
    message.get_payload()[1].add_related(b"PNG", "image", "png", cid="<logo>")
    message.add_attachment("a,b", subtype="csv", filename="../../Größe.csv")
    message.add_attachment("Notes", filename="notes.txt")
    message.add_attachment(mail("Forwarded", "Inner wörds"))
    message.add_attachment("After the files", disposition="inline")
    found = read(message)
    assert (found["text"], found["html"].strip()) == ("Plain\n\nAfter the files", "<p>Rich</p>")
    assert list(found["attachments"]) == ["attachment.png", "Größe.csv", "notes.txt", "attachment.eml"]
    assert read(found["attachments"]["attachment.eml"])["text"] == "Inner wörds"


def test_bounces_and_automatic_replies_are_marked():
    for header in (
        *(b"Auto-Submitted: auto-replied", b"Precedence: bulk", b"Return-Path: <>", b"X-Autoreply: yes"),
        *(b"From: MAILER-DAEMON@x.org", b"Content-Type: multipart/report; boundary=b"),
    ):
        assert read(raw(header))["is_automatic"], header
    for header in (b"Auto-Submitted: no", b"Return-Path: <a@example.org>", b"Precedence: list"):
        assert not read(raw(header))["is_automatic"], header


def test_a_mail_past_the_limits_is_cut_with_a_note_or_refused():
    many = read(mail(attachments=[(f"{number}.bin", b"x") for number in range(101)]))
    assert (len(many["attachments"]), many["problems"]) == (100, ["only its first 100 attachments were kept"])
    padded = read(raw(b'Content-Type: text/plain; a="' + b";" * 5_000_000))  # uncut, it would be parsed for hours
    assert (padded["text"], padded["problems"]) == ("Hi", ["a header was cut at 20,000 characters"])
    for content, cause in (
        (b"\n" * 2_000_000, "lines"),
        (b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n" * 200, "multipart sections"),
        (b"Content-Type: message/rfc822\r\n\r\n" * 2000, "too malformed"),
    ):
        with pytest.raises(Invalid, match=cause):
            read(content)
