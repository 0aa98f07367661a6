import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from tests.knowledge.library import add, add_file, assert_fact, sources, texts


def signed_in(api):
    client = Client()
    client.force_login(api.user)
    return client


def marks(page):
    return re.findall("<mark>(.*?)</mark>", page.text)


def test_nonsense_finds_nothing_on_the_page_and_a_paraphrase_still_does(operator):
    add(operator, "Leave", "Staff get 25 days of paid holiday a year.")
    add(operator, "Disks", "ERR-4021 means that the disk is full.")
    client = signed_in(operator)
    for query, titles in [
        ("asdfghjkl", []),
        ("xyzzy plugh", []),
        ("vacation allowance", ["Leave"]),
        ("4021", ["Disks"]),
    ]:
        assert re.findall('#cited">(.*?)</a>', client.get("/knowledge/", {"q": query}).text) == titles
    assert len(sources(operator, "asdfghjkl")) == 2
    assert "did you mean" in client.get("/knowledge/", {"q": "disk", "collection": "defualt"}).text


def test_a_hit_shows_its_matching_lines_and_opens_its_document_there(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    lines = [f"Clause {n} says nothing of any great interest to anybody." for n in range(1600)]
    lines[1555] = "The <b>Bonuses</b> are paid at the café. 员工可以报销费用。"
    document = add_file(operator, "terms.txt", " ".join(lines))
    client = signed_in(operator)
    found = client.get("/knowledge/", {"q": "bonus cafe 报销"})
    assert marks(found)[:3] == ["Bonuses", "café", "报销"]
    assert ("<b>" in found.text, "Clause 1550" in found.text) == (False, False)
    link = html.unescape(re.search('href="([^"]*)#cited"', found.text)[1])
    opened = client.get(link).text
    assert "<mark>Bonuses</mark>" in re.search('id="cited".*?</p>', opened, re.DOTALL)[0]
    numbers = [int(number) for number in re.findall(r"Clause (\d+)", opened)]
    assert numbers == [n for n in range(numbers[0], 1600) if n != 1555]  # each once, though passages overlap
    assert "Clause 0 " in client.get(f"/knowledge/documents/{document['id']}/?part=x&passage=²").text
    add_file(operator, "terms.txt", "No more bonus.")
    assert "no longer has the passage" in client.get(link).text


def test_a_matching_row_is_shown_under_its_header(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    add(operator, "Fares", "| City | Fare |\n| --- | --- |\n| Leeds | 350 |\n| York | 480 |")
    found = signed_in(operator).get("/knowledge/", {"q": "york"}).text
    assert re.findall('<p class="prose">(.*?)</p>', found) == ["| City | Fare |", "| <mark>York</mark> | 480 |"]


def test_whoever_added_a_document_for_others_cannot_open_its_text(operator, embeddings):
    document = add(operator, "Plan", "We buy Globex.", roles=["finance"])
    page = signed_in(operator).get(f"/knowledge/documents/{document['id']}/").text
    assert ("not among its readers" in page, "Globex" in page) == (True, False)


def test_replacing_a_colleagues_document_asks_first_and_keeps_the_other_readers(finance, operator, user, embeddings):
    path = f"/knowledge/documents/{add_file(finance, 'pay.txt', 'Old pay.', roles='finance', users='olive')['id']}"
    files = [SimpleUploadedFile("pay.txt", b"New pay."), SimpleUploadedFile("own.txt", b"Mine.")]
    client = signed_in(operator)
    asked = client.post("/knowledge/", {"uploads": files, "users": "olive, uma"}).text
    assert "will be for finance or @olive or @uma" in asked
    assert "Old pay." in texts(finance, "pay")
    form = dict(re.findall('name="(files|users)" value="([^"]*)"', asked))
    signed_in(finance).post("/knowledge/replace/", form)
    assert finance.get(path)["users"] == ["olive"]
    client.post("/knowledge/replace/", form)
    replaced = finance.get(f"{path}?wait=60")
    assert (replaced["roles"], replaced["users"]) == (["finance"], ["olive", "uma"])
    assert "New pay." in texts(user, "pay")
    assert client.post("/knowledge/", {"uploads": SimpleUploadedFile("own.txt", b"Mine again.")}).status_code == 302


def test_an_upload_asks_before_it_lands_in_a_collection_that_was_not_named(operator, embeddings):
    add_file(operator, "readme.txt", "Welcome.", collection="customers")
    client = signed_in(operator)
    asked = client.post("/knowledge/", {"uploads": SimpleUploadedFile("readme.txt", b"Stall.")})
    assert "In <strong>customers</strong>" in asked.text
    assert texts(operator, "welcome") == ["Welcome."]
    named = {"uploads": SimpleUploadedFile("readme.txt", b"Hello."), "collection": "customers"}
    assert client.post("/knowledge/", named).status_code == 302


def test_a_role_that_nobody_holds_gets_a_warning_and_what_is_for_it_can_be_deleted(
    finance, operator, admin, embeddings
):
    document = add(finance, "Takeover", "We buy Globex.", roles=["Finance"])
    own, other = (assert_fact(finance, "Acme", "buys", each, roles=["Finance"]) for each in ("Globex", "Initech"))
    held = assert_fact(finance, "Acme", "buys", "Hooli", roles=["finance"])
    warning = 'no member holds the role "Finance"; did you mean "finance"?'
    assert [each["warning"] for each in (document, own, held)] == [warning, warning, None]

    pages = {who: signed_in(who).get("/knowledge/").text for who in (finance, operator, admin)}
    assert "Acme buys Globex" in pages[finance]
    assert "Nobody may read" not in pages[operator]
    assert all(words in pages[admin] for words in ("A fact by fay", "A document by fay"))
    assert not re.search("Globex|Takeover", pages[admin])

    operator.call("DELETE", f"/knowledge/triples/{own['id']}", expect=404)
    operator.call("DELETE", f"/knowledge/documents/{document['id']}", expect=404)
    admin.call("DELETE", f"/knowledge/triples/{held['id']}", expect=404)
    finance.call("DELETE", f"/knowledge/triples/{own['id']}", expect=204)
    for path in (f"facts/{other['id']}", f"documents/{document['id']}"):
        assert "Takeover" not in signed_in(admin).post(f"/knowledge/{path}/delete/", follow=True).text
    assert "Finance" not in signed_in(finance).get("/knowledge/").text
