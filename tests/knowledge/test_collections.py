import json

import pytest
from django.core.management import call_command

from knowledge import public
from knowledge.index import hnsw, keywords
from qadra.core import members
from qadra.core.errors import NotFound
from tests.graphs import line, node
from tests.knowledge.library import add, add_file, assert_fact, facts, records, search, sources, texts
from tests.knowledge.uploads import upload
from tests.pages.conftest import visit

pytestmark = pytest.mark.usefixtures("embeddings")


def documents(api, query=""):
    return api.get(f"/knowledge/documents?{query}")["results"]


def test_a_search_keeps_to_its_collections_and_to_what_the_member_may_read(finance, user):
    add(finance, "Old", "Refunds were once slow.")
    add(finance, "FAQ", "Refunds take 14 days.", collection="customers")
    add(finance, "Note", "Stall on refunds.", collection="staff")
    add(finance, "Ledger", "Refunds cost millions.", collection="staff", roles=["finance"])
    assert sorted(sources(user, "refunds")) == ["FAQ", "Note", "Old"]
    assert sources(user, "refunds", collection="staff") == sources(user, "refunds", collections=["staff"]) == ["Note"]
    assert sources(user, "refunds", collection=None, collections=["staff"]) == ["Note"]
    assert sorted(sources(finance, "refunds", collection=["staff", "default"])) == ["Ledger", "Note", "Old"]
    assert [row["source"] for row in documents(user, "collection=customers")] == ["FAQ"]
    actor = members.actor_named("default", "uma")
    assert [hit.collection for hit in public.search(actor, "refunds", collection="customers").results] == ["customers"]
    with pytest.raises(NotFound):
        public.facts(actor, "refunds", collection="clients")


def test_a_misspelt_collection_is_told_from_an_empty_one(finance, user):
    document = add(finance, "FAQ", "Refunds take 14 days.", collection="customers")
    add(finance, "Plan", "We buy Globex.", collection="takeover", roles=["finance"])

    def refusal(collection, expect):
        return user.post("/knowledge/search", {"query": "refunds", "collection": collection}, expect=expect)["message"]

    assert 'did you mean "customers"' in refusal(["default", "custmers"], 404)
    assert "takeover" not in refusal("takeovr", 404)
    assert all("collection" in refusal(nothing, 400) for nothing in ("", [], "a b", [1]))
    for misspelt in (
        node("KnowledgeLookup", query="a"),
        node("SpoFilter"),
        node("Agent", agent="knowledge", prompt="a"),
    ):
        misspelt["data"]["collection"] = "custmers"
        problems = finance.post("/flows/validate", {"flow_data": line(misspelt)})["problems"]
        assert [
            'did you mean "customers"' in each["message"] for each in problems if each["field"] == "collection"
        ] == [True]
    twin = {"text": "More.", "collection": "Customers"}
    assert 'is spelt "customers"' in finance.post("/knowledge/documents", twin, expect=400)["message"]
    lookup = user.run(
        finance.save(line(node("KnowledgeLookup", query="refunds", collection="{{ c }}"))), {"c": "custmers"}
    )
    assert lookup["state"]["n1"]["chunks"] == []
    assert "did you mean" in str(user.events(lookup))
    assert (
        "gave nothing"
        in finance.run(line(node("KnowledgeLookup", query="a", collection="{{ c }}")), {"c": ""})["error"]
    )
    finance.call("DELETE", f"/knowledge/documents/{document['id']}", expect=204)
    assert sources(user, "refunds", collection="customers") == []


def test_one_source_in_two_collections_is_two_documents(operator):
    first = add(operator, "Readme", "alpha", collection="one", metadata={"v": 1})
    again = add(operator, "Readme", "beta")
    assert (again["id"], again["collection"], again["metadata"]) == (first["id"], "one", {"v": 1})
    second = add(operator, "Readme", "gamma", collection="two")
    assert sorted(texts(operator, "beta gamma")) == ["beta", "gamma"]
    assert "one, two" in operator.post("/knowledge/documents", {"title": "Readme", "text": "x"}, expect=409)["message"]
    operator.call("PATCH", f"/knowledge/documents/{second['id']}", {"collection": "one"}, expect=409)
    for collection in ("one", "two"):
        add_file(operator, "all.jsonl", records(a=f"record of {collection}"), collection=collection)
    assert [row["collection"] for row in documents(operator, "source=a")] == ["two", "one"]


def test_a_file_moves_to_another_collection_with_its_records_and_their_readers(finance, user):
    file = add_file(finance, "pay.jsonl", records(a="Pay of Ann", b="Pay day"))
    [secret] = documents(finance, "source=a")
    finance.call("PATCH", f"/knowledge/documents/{secret['id']}", {"roles": ["finance"]})
    moved = finance.call("PATCH", f"/knowledge/documents/{file['id']}", {"collection": "hr", "metadata": {"y": 2026}})
    assert (moved["collection"], moved["metadata"]) == ("hr", {"y": 2026})
    assert sources(finance, "pay", collection="default") == []
    assert sources(user, "pay", collection="hr") == ["b"]
    found = search(finance, "pay", collection="hr", metadata={"y": "2026"})
    assert (found["mode"], found["warning"], len(found["results"])) == ("hybrid", None, 2)


def test_metadata_must_match_under_every_name_with_any_value_of_a_list(operator):
    add(operator, "A", "Refunds.", metadata={"lang": "en", "year": 2026, "tags": ["eu", "uk"]})
    add_file(operator, "B.txt", "Refunds.", metadata='{"lang": "de", "year": 2026, "draft": true}')
    add(operator, "C", "Refunds.")
    cases = [({"year": "2026"}, "AB"), ({"lang": ["de", "fr"]}, "B"), ({"tags": "uk", "year": 2026}, "A")]
    for metadata, wanted in [*cases, ({"draft": True}, "B"), ({"lang": "en", "draft": True}, ""), ({}, "ABC")]:
        assert "".join(sorted(each[0] for each in sources(operator, "refunds", metadata=metadata))) == wanted
    assert "has this metadata" in search(operator, "refunds", metadata={"lnag": "en"})["warning"]
    assert "JSON object" in add_file(operator, "D.txt", "x", metadata="lang=en", expect=400)["message"]
    operator.post("/knowledge/documents", {"text": "x", "metadata": {"a": {"b": 1}}}, expect=400)


def test_a_new_versions_metadata_never_finds_the_old_text(operator):
    def found(**metadata):
        return [hit["text"] for hit in search(operator, "refunds", metadata=metadata)["results"]]

    public = '{"to": "customers", "lang": "en"}'
    for name, content in (("note.txt", "Stall."), ("all.jsonl", records(a="Stall.", b="Kept."))):
        add_file(operator, name, content, metadata='{"to": "staff", "lang": "en"}')
        assert add_file(operator, name, " ", metadata=public)["status"] == "failed"
    assert (found(to="customers"), found(to="staff"), len(found(lang="en"))) == ([], [], 3)
    add_file(operator, "note.txt", "Sorry.")
    add_file(operator, "all.jsonl", records(b="Kept."), metadata=public)
    assert sorted(found(to="customers")) == ["Kept.", "Sorry."]


@pytest.mark.parametrize("selection", [{"collection": "small"}, {"metadata": {"size": "small"}}])
def test_a_hundredth_of_the_passages_is_found_whole_among_better_matches(operator, settings, monkeypatch, selection):
    add_file(operator, "near.jsonl", records(**{f"n{n}": f"bonus paid a{n % 50}" for n in range(297)}))
    far = records(**{f"f{n}": f"lunch is paid by card c{n} d{n} e{n}" for n in range(3)})
    add_file(
        operator,
        "far.jsonl",
        far,
        **{name: each if name == "collection" else json.dumps(each) for name, each in selection.items()},
    )
    for exact_up_to in (hnsw.EXACT_UP_TO, 10):  # the tenant is past the second, and the selection is not
        monkeypatch.setattr(hnsw, "EXACT_UP_TO", exact_up_to)
        assert sorted(sources(operator, "bonus", **selection)) == ["f0", "f1", "f2"]  # by vectors alone
    settings.QADRA_EMBEDDING_MODEL = "off"
    monkeypatch.setattr(keywords, "MAX_POSTINGS", 50)
    assert sorted(sources(operator, "bonus paid", **selection)) == ["f0", "f1", "f2"]


def test_the_commands_take_collections_and_metadata(operator, tmp_path, capsys):
    def run(*words):
        call_command("knowledge", *words)
        return "".join(capsys.readouterr())

    (path := tmp_path / "faq.txt").write_text("Refunds take 14 days.")
    run("add", str(path), "--collection", "customers", "--metadata", "lang=en")
    assert "stays in the collection customers" in run("add", str(path))
    assert 'no member holds the role "staff"' in run("add", str(path), "--collection", "staff", "--role", "staff")
    assert "faq.txt, in customers" in run("search", "refunds", "--metadata", "lang=en")
    assert "customers" not in run("search", "refunds", "--collection", "staff") + run("list", "--collection", "staff")
    with pytest.raises(SystemExit):
        run("remove", "faq.txt")
    run("remove", "faq.txt", "--collection", "staff")
    assert [row["collection"] for row in documents(operator)] == ["customers"]


def test_a_fact_drawn_from_one_collection_does_not_turn_up_in_another(operator):
    add(operator, "Note", "Stall on refunds.", collection="staff")
    assert_fact(operator, "refunds", "take", "14 days", collection="customers")
    assert_fact(operator, "refunds", "take", "14 days")
    drawn = [{"subject": "refunds", "predicate": "policy", "object": "{{ n1.chunks[0].text }}"}]
    lookup = node("KnowledgeLookup", query="refunds", collection="staff")
    written = operator.run(
        line(lookup, node("SpoWrite", triples=drawn), node("SpoWrite", triples=drawn, collection="staff"))
    )
    assert [written["state"][key][0]["collection"] for key in ("n2", "n3")] == [None, "staff"]
    for collection in ("customers", "default"):
        both = line(
            node("KnowledgeLookup", query="refunds", collection=collection), node("SpoFilter", collection=collection)
        )
        state = operator.run(both)["state"]
        assert [fact["object"] for fact in state["n1"]["triples"] + state["n2"]] == ["14 days"] * 2
    assert (len(facts(operator)), len(facts(operator, "collection=staff"))) == (4, 1)


def test_a_document_drawn_from_one_collection_goes_only_where_the_node_says(operator):
    add(operator, "Note", "Stall on refunds.", collection="staff")
    lookup, summary = node("KnowledgeLookup", query="refunds"), {"text": "{{ n1.chunks[0].text }}", "source": "Gist"}
    assert 'needs a "collection"' in operator.run(line(lookup, node("KnowledgeAdd", **summary)))["error"]
    operator.run(line(lookup, node("KnowledgeAdd", collection="staff", **summary)))
    assert [(row["source"], row["collection"]) for row in documents(operator)] == [("Gist", "staff"), ("Note", "staff")]


ADD = node("KnowledgeAdd", text="{{ text }}", source="{{ name }}", collection="notes", metadata={"by": "flow"})


def test_a_flow_keeps_a_collection_current(operator, user):
    flow = operator.save(line(ADD))
    results = [user.run(flow, {"name": "n", "text": text})["state"]["n1"] for text in ("alpha", "alpha", "beta")]
    assert [result["changed"] for result in results] == [True, False, True]
    assert len({result["document_id"] for result in results}) == 1
    assert [
        hit["text"] for hit in search(operator, "alpha", collection="notes", metadata={"by": "flow"})["results"]
    ] == ["beta"]
    assert '"source" gave nothing' in user.run(flow, {"name": "", "text": "x"})["error"]

    from_file = line(node("KnowledgeAdd", file="file"))
    from_file["nodes"][0]["data"] = {"inputs": [{"name": "file", "type": "file"}]}
    added = operator.run(from_file, {"file": upload(operator, "plan.md", "# Plan\nWe bid in May.")})["state"]["n1"]
    assert (added["collection"], added["source"], added["title"], added["chunks"]) == ("default", "plan.md", "Plan", 1)
    assert "plan.md" in operator.run(from_file, {"file": upload(operator, "plan.md", " ")})["error"]
    assert "We bid in May." in texts(user, "bid")[0]


def test_a_flow_neither_replaces_nor_widens_what_its_starter_could_not(finance, operator, user):
    add(finance, "open", "Theirs.", collection="notes")
    add(finance, "pay", "Pay is 41,000.", collection="notes", roles=["finance"])
    flow = operator.save(line(ADD))
    assert "need the role operator" in user.run(flow, {"name": "open", "text": "Mine."})["error"]
    assert "may not read" in operator.run(flow, {"name": "pay", "text": "Mine."})["error"]
    assert finance.run(flow, {"name": "pay", "text": "Pay is 42,000."})["status"] == "completed"
    lookup = node("KnowledgeLookup", query="pay", limit=1)
    summary = node(
        "KnowledgeAdd",
        text="In short: {{ n1.chunks[0].text }}",
        source="summary",
        collection="gists",
        roles=["operator"],
    )
    path = f"/knowledge/documents/{finance.run(line(lookup, summary))['state']['n2']['document_id']}"
    assert texts(operator, "pay") == texts(user, "pay") == ["Theirs."]
    assert "In short: Pay is 42,000." in texts(finance, "pay")
    # Its readers must hold both roles, which a list of roles cannot say.
    finance.call("PATCH", path, {"users": ["fay"]}, expect=409)
    finance.call("PATCH", path, {"collection": "notes"})
    assert texts(operator, "pay") == ["Theirs."]
    form, browser = f"/admin{path.replace('documents', 'document')}/change/", visit(finance)
    for typed in ({"collection": "old", "metadata": "year=2026"}, {"users": "fay"}):
        assert "was changed" in browser.submit(form, browser.fill(form, **typed)).words
        assert texts(operator, "pay") == ["Theirs."]
    assert sources(finance, "pay", collection="old", metadata={"year": 2026}) == ["summary"]
