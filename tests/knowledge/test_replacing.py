"""Who may read a source once it has been added again."""

import json

from tests.knowledge.library import add_file, records, texts


def test_a_failed_public_version_gives_nobody_a_hold_on_the_restricted_one(finance, operator, embeddings):
    add_file(finance, "plan.md", "# Buying Globex\nWe bid in May.", roles="finance")
    path = f"/knowledge/documents/{add_file(finance, 'plan.md', bytes([255]), roles='')['id']}"
    assert "Globex" not in json.dumps(operator.get(path))
    operator.call("PATCH", path, {"roles": []}, expect=409)
    add_file(operator, "plan.md", bytes([255]), expect=409)
    assert (len(texts(finance, "bid")), texts(operator, "bid")) == (1, [])
    assert add_file(finance, "plan.md", "# Buying Globex\nWe bid in May.")["title"] == "Buying Globex"


def test_restricting_a_file_as_it_is_added_again_covers_the_records_that_it_lacks(finance, operator, user, embeddings):
    add_file(finance, "pay.jsonl", records(a="Pay of Ann", b="Pay of Bob", c="Pay of Cy"))
    assert not add_file(operator, "pay.jsonl", records(a="Pay of Ann", b="Pay of Bo"), roles="finance")["warning"]
    assert (texts(user, "pay"), user.get("/knowledge/documents")["results"]) == ([], [])
    assert sorted(texts(finance, "pay")) == ["Pay of Ann", "Pay of Bo", "Pay of Cy"]
    add_file(finance, "pay.jsonl", records(a="Pay of Ann"), roles="")
    assert texts(user, "pay") == ["Pay of Ann"]


def test_a_restricted_file_does_not_publish_a_record_by_reusing_a_public_id(finance, user, embeddings):
    add_file(finance, "faq.jsonl", records(b="Pay day is Friday"))
    add_file(finance, "pay.jsonl", records(a="Pay of Ann"), roles="finance")
    add_file(finance, "pay.jsonl", records(a="Pay of Ann", b="Pay of Bob"))
    assert (texts(user, "pay"), len(texts(finance, "pay"))) == ([], 2)
