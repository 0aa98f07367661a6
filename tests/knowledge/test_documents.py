import io
import json
import threading
import zipfile
from contextlib import nullcontext

import pytest
from django.core.management import call_command

from knowledge import documents, indexing, readers
from knowledge.index import chunking, store
from knowledge.models import Audience, Document, Job, Passage, Term, Vector
from qadra.core.actors import Actor
from tests.api import at_once
from tests.knowledge.library import add, add_file, search, sources, texts
from tests.knowledge.uploads import docx, pdf, upload
from tests.services import eventually
from tests.standins.search import Embeddings

PAGE = """<title>Tea &amp; cake</title><nav>Menu</nav><script>secret()</script><!-- note -->
<h1>Prices</h1><p>Green <b>t</b>ea
is cheap.</p><table><tr><td>Sencha</td><td>4</td></tr></table>"""


def test_each_format_gives_its_text_title_and_page(operator, embeddings):
    add_file(operator, "notes.md", "\ufeff# Rota\r\n\r\nAnna covers Friday.\r\n")
    add_file(operator, "menu.HTML", PAGE)
    add_file(operator, "report.pdf", pdf("Summary of the year", "", "Turbines sold well"))
    add_file(operator, "order.docx", docx("An order", ("Bolts", "40")))

    def best(query):
        hit = search(operator, query)["results"][0]
        return hit["source"], hit["title"], hit["page"], hit["text"]

    assert best("Anna") == ("notes.md", "Rota", None, "# Rota\n\nAnna covers Friday.")
    assert best("Sencha") == (
        "menu.HTML",
        "Tea & cake",
        None,
        "# Prices\n\nGreen tea is cheap.\n\n| Sencha | 4 |\n| --- | --- |",
    )
    assert best("Turbines") == ("report.pdf", "report.pdf", 3, "Turbines sold well")
    assert best("Bolts")[::3] == ("order.docx", "An order\n\n| Bolts | 40 |\n| --- | --- |")


def test_a_coloured_word_in_a_log_is_found(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    add_file(operator, "build.log", "\x1b[1;31mERR-4021\x1b[0m \x1b[33mtimeout\x1b[0m")
    assert sources(operator, "timeout") == ["build.log"]


def test_a_file_that_cannot_be_read_is_reported_by_name(operator, embeddings):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2000)
        archive.infolist()[0].file_size = 2**30
    for name, content, cause in (
        ("scan.pdf", pdf(""), "it holds no text"),
        ("cut.pdf", pdf("Hello")[:200], "it is damaged"),
        ("latin.txt", "café".encode("cp1252"), "it is not UTF-8 text"),
        ("wide.txt", "cafe".encode("utf-16-le"), "it is not UTF-8 text"),
        ("bomb.docx", bomb.getvalue(), "it unpacks to more than"),
    ):
        document = add_file(operator, name, content)
        assert (document["status"], document["error"].startswith(f"{name}: {cause}")) == ("failed", True), document
    assert "cannot read .exe files" in add_file(operator, "tool.exe", "MZ", expect=400)["message"]
    assert add_file(operator, "latin.txt", "café".encode("cp1252"), encoding="cp1252")["status"] == "ready"
    assert texts(operator, "café") == ["café"]


def test_the_same_source_replaces_and_an_unchanged_one_is_not_embedded_again(operator, embeddings):
    first = add_file(operator, "policy.txt", "The limit is 100.")
    assert texts(operator, "limit") == ["The limit is 100."]
    assert add_file(operator, "policy.txt", "The limit is 200.")["id"] == first["id"]
    calls = len(embeddings.requests)
    assert add_file(operator, "policy.txt", "The limit is 200.", roles="operator")["status"] == "ready"
    assert len(embeddings.requests) == calls
    assert texts(operator, "limit") == ["The limit is 200."]
    assert Term.objects.exists()
    operator.call("DELETE", f"/knowledge/documents/{first['id']}", expect=204)
    assert texts(operator, "limit") == []
    assert not Term.objects.exists()
    assert set(Audience.objects.values_list("passages", "length", "vectors")) == {(0, 0, 0)}


def test_a_replacement_never_opens_a_document_by_accident(finance, user, operator, embeddings):
    add_file(finance, "pay.txt", "Old salaries", roles="finance")
    assert add_file(finance, "pay.txt", "New salaries")["roles"] == ["finance"]
    assert add_file(finance, "pay.txt", b"\xff", roles="")["status"] == "failed"
    assert (texts(finance, "salaries"), texts(user, "salaries")) == (["New salaries"], [])
    add(finance, "bonus", "Bonuses", roles=["finance"])
    add_file(operator, "x.txt", "Mine now", source="bonus", expect=409)
    assert "is taken" in add_file(operator, "x.jsonl", '{"id": "bonus", "text": "Mine now"}')["warning"]
    operator.post("/knowledge/documents", {"text": "Typo", "role": ["finance"]}, expect=400)
    user.post("/knowledge/documents", {"text": "Not mine to add"}, expect=403)
    assert texts(finance, "bonuses")[0] == "Bonuses"


def test_records_are_documents_and_a_bad_line_does_not_stop_the_rest(operator, embeddings):
    lines = ['{"id": 1, "title": "One", "text": "alpha\u2028omega"}', "{oops", "", '{"_id": "b", "text": "beta"}']
    file = add_file(operator, "first.jsonl", "\n".join([*lines, '{"id": 1, "text": "again"}']))
    assert [line.partition(":")[0] for line in file["warning"].split("\n")] == [
        f"first.jsonl, line {n}" for n in (2, 5)
    ]
    assert sources(operator, "alpha") == ["1", "b"]
    add_file(operator, "second.jsonl", '{"id": "b", "text": "gamma"}')
    operator.call("DELETE", f"/knowledge/documents/{file['id']}")
    assert texts(operator, "alpha") == ["gamma"]


def test_a_long_text_is_cut_into_passages(operator, embeddings):
    text = " ".join(f"Sentence number {n} is here." for n in range(3000))
    document = operator.post("/knowledge/documents?wait=60", {"title": "Long", "text": text})
    assert (document["status"], document["chunks"] > 40) == ("ready", True)
    assert "number 2345 " in (best := texts(operator, "2345")[0])
    assert len(best) <= chunking.PASSAGE_CHARACTERS


def test_cutting_loses_no_word_between_its_windows():
    words = [f"w{n}" for n in range(20_000)]
    text = " ".join(words[:9000]) + " " * 50_000 + " ".join(words[9000:])
    assert {word for passage in chunking.passages(text) for word in passage.split()} == set(words)


def test_of_versions_that_come_at_once_exactly_one_remains(operator, embeddings):
    at_once(*(lambda n=n: add(operator, "Race", f"version {n}") for n in range(6)))
    assert len(texts(operator, "version")) == 1
    assert not Job.objects.exists()


def test_a_long_document_is_replaced_and_deleted_whole(operator, embeddings, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 3)
    monkeypatch.setattr(store, "SHORT_BATCH", 2)
    for word in ("apples", "pears"):
        document = add_file(operator, "long.txt", f"We sell {word}. " * 600)
    assert (stored := Document.objects.get().passages) == Passage.objects.count() == Vector.objects.count() > 3
    assert not Passage.objects.filter(text__contains="apples").exists()
    assert Audience.objects.get().passages == stored
    operator.call("DELETE", f"/knowledge/documents/{document['id']}")
    assert (Passage.objects.count(), Term.objects.count(), Audience.objects.get().passages) == (0, 0, 0)


def test_one_tenants_uploads_do_not_hold_up_anothers(operator, outsider, embeddings, monkeypatch):
    gate, read = threading.Event(), readers.read
    monkeypatch.setattr(readers, "read", lambda name, *rest: ("slow" not in name or gate.wait()) and read(name, *rest))
    try:
        for number in range(indexing.TENANTS_AT_ONCE + 1):
            content = documents.Content.of_file(f"slow{number}.txt", b"Slow.")
            documents.submit(Actor.system(operator.tenant), content, None)
        assert add_file(outsider, "note.txt", "A note.")["status"] == "ready"
    finally:
        gate.set()


def test_a_file_that_keeps_stopping_its_worker_is_given_up(operator, embeddings, monkeypatch, settings):
    settings.QADRA_LEASE_SECONDS = 0.1
    monkeypatch.setattr(indexing, "MAX_CLAIMS", 1)
    monkeypatch.setattr(readers, "read", lambda *arguments: 1 / 0)
    assert "was cut short" in add_file(operator, "poison.txt", "text")["error"]


@pytest.mark.parametrize("kind", ["embedded", "servers"])
def test_an_upload_is_indexed_after_its_worker_is_killed(kind, request):
    installation = request.getfixturevalue(kind)
    with Embeddings() as server:
        server.gate.clear()
        installation.env |= {"QADRA_EMBEDDING_MODEL": "openai:words", "QADRA_EMBEDDING_BASE_URL": f"{server.url}/v1"}
        installation.env |= {"QADRA_LEASE_SECONDS": "1"}
        start = installation.serve if kind == "embedded" else installation.worker
        if kind == "servers":
            installation.serve()
        victim, api = start(), installation.member()
        path = f"/knowledge/documents/{upload(api, 'a.txt', 'It survives.', to='/knowledge/documents')['id']}"
        eventually(lambda: server.requests, 60)
        assert api.get(path)["status"] == "indexing"
        victim.kill()
        victim.wait()
        server.gate.set()
        start()
        assert api.get(f"{path}?wait=60")["status"] == "ready"
        assert texts(api, "survives") == ["It survives."]


def test_the_command_adds_a_folder_and_goes_on_past_a_bad_file(operator, embeddings, tmp_path, capsys):
    for name, content in {"a/x.md": "apples", "b/x.md": "pears", "bad.pdf": "no", ".git/HEAD": "hidden"}.items():
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(content)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit, match=str(code)) if code else nullcontext():
            call_command("knowledge", *map(str, arguments), "--json")
        return json.loads(capsys.readouterr().out)

    added = run("add", tmp_path, "--role", "finance", code=1)
    assert (added["indexed"], [problem[:8] for problem in added["problems"]]) == (2, ["bad.pdf:"])
    assert run("add", tmp_path, code=1)["unchanged"] == 2
    assert "cannot read" in run("add", tmp_path / "missing.txt", code=2)["problems"][0]
    assert run("add", tmp_path / "caf\udce9.exe", code=2)["problems"][0].startswith("caf\ufffd.exe")
    assert run("search", "pears", "--limit", 1)["results"][0]["source"] == "b/x.md"
    assert run("search", "pears", "--user", "olive")["results"] == []
    run("remove", "bad.pdf")
    run("add", tmp_path / "a", "--everyone")
    assert sources(operator, "apples") == ["x.md"]
    assert {row["source"] for row in run("list")["results"]} == {"a/x.md", "b/x.md", "x.md"}
