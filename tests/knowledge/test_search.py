import pytest
from django.core.management import call_command
from django.db import connection

from knowledge import public
from knowledge.index import hnsw
from tests.knowledge.library import add, add_file, records, search, sources


@pytest.fixture
def pgvector(transactional_db):
    if connection.vendor == "postgresql" and not hnsw.is_installed():
        pytest.skip("the first PostgreSQL on PATH has no pgvector")


def test_meaning_finds_a_passage_that_shares_no_word_with_the_query(operator, pgvector):
    add(operator, "Leave", "Staff get 25 days of paid holiday.")
    add(operator, "Servers", "Restart nginx after a certificate is renewed.")
    found = search(operator, "vacation allowance")
    assert (found["mode"], found["warning"]) == ("hybrid", None)
    assert [hit["source"] for hit in found["results"]] == ["Leave", "Servers"]
    assert found["results"][0].keys() == {
        "document_id",
        "source",
        "title",
        "page",
        "text",
        "score",
        "collection",
        "metadata",
    }
    public.check()


@pytest.mark.parametrize("embedding_model", ["default", "off"])
def test_words_of_any_script_codes_and_punctuation_find_their_passage(operator, settings, embedding_model):
    if embedding_model == "off":
        settings.QADRA_EMBEDDING_MODEL = "off"
    corpus = records(
        zh="员工每年可以报销两次差旅费用。",
        zh2="服务器每天凌晨自动备份数据。",
        ja="東京のデータセンターで障害が発生しました。",
        code="ERR-4021 means that the disk is full.",
        near="ERR-4012 means that the disk is slow.",
        cpp="We write the engine in C++ and release 2.10.1 in May.",
        c="We write the driver in C and release 2.1.10 in May.",
        de="Die Überweisung an das Café wurde storniert.",
        runs="The runner was running.",
    )
    add_file(operator, "all.jsonl", corpus)
    wanted = {
        "报销": "zh",
        "备份": "zh2",
        "障害": "ja",
        "データセンター": "ja",
        "err_4021": "code",
        "ERR-4012?": "near",
    }
    wanted |= {"C++": "cpp", "2.1.10": "c", "uberweisung CAFE": "de", "runs": "runs"}
    wanted |= {"\"disk* AND (full:' & | ! \\ NEAR( ^ \0": "code"}
    assert {query: sources(operator, query)[0] for query in wanted} == wanted
    assert search(operator, "?!*")["warning"] is None


def test_hidden_documents_change_no_result_and_no_score(operator, user, finance, outsider, embeddings):
    add(operator, "Handbook", "The bonus is paid in March.")
    add(operator, "Canteen", "Lunch is paid by card.")
    before = search(user, "bonus paid")
    flood = records(**{f"secret-{n}": f"bonus paid bonus paid {n}" for n in range(250)})
    add_file(finance, "pay.jsonl", flood, roles="finance")
    add_file(outsider, "theirs.jsonl", flood)
    assert [hit["source"] for hit in before["results"]] == ["Handbook", "Canteen"]
    assert search(user, "bonus paid") == search(operator, "bonus paid") == before
    assert [source.startswith("secret-") for source in sources(finance, "bonus paid")] == [True] * 10


def test_the_graph_still_fills_the_results_when_most_of_it_is_hidden(finance, user, embeddings, pgvector, monkeypatch):
    monkeypatch.setattr(hnsw, "EXACT_UP_TO", 0)
    add_file(
        finance, "near.jsonl", records(**{f"s{n}": f"the bonus a{n} b{n % 17}" for n in range(400)}), roles="finance"
    )
    add_file(finance, "far.jsonl", records(**{f"p{n}": f"lunch c{n} d{n % 3} a{n}" for n in range(5)}))
    assert sorted(sources(user, "bonus")) == [f"p{n}" for n in range(5)]


def test_a_document_is_shared_with_roles_and_named_users(operator, user, member, admin):
    document = add(operator, "Plan", "We buy Globex.", roles=["board"], users=["uma"])
    board, path = member("bo", "board"), f"/knowledge/documents/{document['id']}"
    assert [sources(each, "Globex") for each in (user, board, admin, operator)] == [["Plan"], ["Plan"], [], []]
    admin.get(path, expect=404)
    user.call("PATCH", path, {"roles": []}, expect=403)
    assert operator.call("PATCH", path, {"roles": ["admin"]})["users"] == ["uma"]
    assert [sources(each, "takeover") for each in (user, board, admin)] == [["Plan"], [], ["Plan"]]
    assert "nobody" in operator.call("PATCH", path, {"users": ["nobody"]}, expect=404)["message"]


def test_without_its_model_search_uses_keywords_and_says_so(operator, settings):
    add(operator, "Leave", "Staff get 25 days of paid holiday.")
    settings.QADRA_EMBEDDING_MODEL = "local:no-such-model"
    found = search(operator, "holiday")
    assert (found["mode"], found["results"][0]["source"]) == ("keyword", "Leave")
    assert "is now local:no-such-model; run `qadra knowledge reindex`" in found["warning"]
    with pytest.raises(SystemExit):
        call_command("knowledge", "reindex")
    settings.QADRA_EMBEDDING_MODEL = "local:Xenova/all-MiniLM-L6-v2"
    assert sources(operator, "vacation") == ["Leave"]


def test_what_is_added_while_the_model_is_down_gets_its_vectors_from_reindex(operator, embeddings):
    add(operator, "Old", "alpha")
    embeddings.status = 401
    document = add(operator, "New", "beta")
    assert (document["status"], "answered 401" in document["warning"]) == ("ready", True)
    down = search(operator, "beta")
    assert (down["mode"], [hit["source"] for hit in down["results"]]) == ("keyword", ["New"])
    embeddings.status = 200
    assert "1 passages have no vector" in search(operator, "beta")["warning"]
    call_command("knowledge", "reindex")
    assert search(operator, "beta")["warning"] is None
    assert operator.get(f"/knowledge/documents/{document['id']}")["warning"] is None


def test_reindex_goes_over_to_another_model(operator, embeddings, settings):
    add_file(operator, "a.jsonl", records(one="alpha", two="beta"))
    settings.QADRA_EMBEDDING_MODEL, embeddings.dimensions = "openai:larger", 96
    assert "another embedding model" in add(operator, "three", "gamma")["warning"]
    call_command("knowledge", "reindex")
    found = search(operator, "beta")
    assert (found["mode"], found["warning"], len(found["results"])) == ("hybrid", None, 3)
    assert (found["results"][0]["source"], found["results"][0]["score"]) == ("two", 1)


def test_postgresql_without_pgvector_scans_and_reindex_adopts_it_later(operator, embeddings):
    if had_it := hnsw.is_installed():
        connection.cursor().execute(
            "DROP TABLE knowledge_neighbours; DROP FUNCTION knowledge_forget_neighbours CASCADE"
        )
    add(operator, "One", "alpha")
    assert sources(operator, "omega") == ["One"]
    call_command("knowledge", "reindex")
    assert (hnsw.is_installed(), sources(operator, "omega")) == (had_it, ["One"])
