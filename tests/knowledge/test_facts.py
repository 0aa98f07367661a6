import json

from qadra.core import members, tokens
from tests.api import Api, at_once
from tests.graphs import line, node
from tests.knowledge.library import add, assert_fact, facts

LOOKUP = node("KnowledgeLookup", query="{{ q }}", output_key="known")
WRITE = node("SpoWrite", triples=[{"subject": "Acme", "predicate": "pays", "object": "{{ known.chunks[0].text }}"}])


def test_an_assertion_is_stored_once_and_matched_in_any_case(operator, user, outsider):
    first, *others = at_once(*[lambda: assert_fact(operator, "Straße AG", "Revenue", 12, source="report")] * 4)
    assert others == [first] * 3
    assert assert_fact(operator, " STRASSE  ag", "revenue", "12", source="Report") == first
    assert (first["asserter"], first["object"], first["execution_id"]) == ("olive", "12", None)
    assert_fact(operator, "Straße AG", "Revenue", 12, asserter="auditor")
    assert [fact["asserter"] for fact in facts(user, "subject=strasse+ag&predicate=REVENUE")] == ["auditor", "olive"]
    assert facts(user, "subject=strasse") == facts(outsider) == []
    user.post("/knowledge/triples", {"subject": "a", "predicate": "b", "object": "c"}, expect=403)
    outsider.call("DELETE", f"/knowledge/triples/{first['id']}", expect=404)
    operator.call("DELETE", f"/knowledge/triples/{first['id']}", expect=204)


def test_asserting_a_hidden_fact_tells_nothing_of_it(finance, operator):
    hidden = assert_fact(finance, "Acme", "buys", "Globex", asserter="board", roles=["finance"])
    assert facts(operator) == []
    again = assert_fact(operator, "Acme", "buys", "Globex", asserter="board")
    assert again["id"] != hidden["id"]
    assert facts(finance) == [again]


def test_asserting_a_fact_for_other_readers_does_not_tell_whether_they_had_it(finance, operator):
    hidden = assert_fact(finance, "Acme", "buys", "Globex", asserter="board", roles=["finance", "legal"])
    for company in ("GLOBEX", "Initech"):
        first, second = (
            assert_fact(operator, "Acme", "buys", company, asserter="board", roles=["finance"]) for _ in "12"
        )
        assert (first["object"], first["roles"]) == (company, ["finance"])
        assert hidden["id"] != first["id"] == second["id"]
        assert hidden["created_at"] < first["created_at"] < second["created_at"]
    assert [fact["id"] for fact in facts(finance)] == [first["id"], hidden["id"]]


def test_a_bad_triple_stores_none_of_its_list(operator):
    listed = [{"subject": "a", "predicate": "b", "object": "c"}, {"subject": "a", "predicate": " ", "object": None}]
    error = operator.post("/knowledge/triples", {"triples": listed}, expect=400)
    assert list(error["details"]) == ["triples.1.predicate", "triples.1.object"]
    assert facts(operator) == []
    assert len(operator.post("/knowledge/triples", {"triples": listed[:1]})["results"]) == 1


def test_a_flow_writes_filters_and_looks_up_facts_with_no_model(operator, user, settings):
    settings.QADRA_EMBEDDING_MODEL = "local:no-such-model"
    assert_fact(operator, "Globex", "makes", "toys")
    flow = line(
        node("SpoWrite", input_key="found", source="the call"),
        node("SpoFilter", subject="ACME CORP"),
        node("SpoFilter", subject="{{ nothing }}"),
        node("KnowledgeLookup", query="Who runs Acme?", source="spo"),
    )
    found = [{"subject": "Acme Corp", "predicate": "CEO", "object": "Jo", "asserter": "the board"}]
    done = user.run(operator.save(flow), {"found": found, "nothing": None})
    [fact] = done["state"]["n1"]
    assert (fact["asserter"], fact["source"], fact["execution_id"]) == ("uma", "the call", done["id"])
    assert [done["state"][key] for key in ("n2", "n3", "n4")] == [[fact], [], {"triples": [fact], "chunks": []}]


def test_a_flow_reads_with_the_roles_of_the_token_that_started_it(finance, embeddings):
    add(finance, "Pay", "The salary is 90000.", roles=["finance"])
    flow = finance.save(line(LOOKUP))
    narrow = Api(tokens.create(members.named(finance.tenant, "fay"), roles=["operator"])[1])
    assert len(finance.run(flow, {"q": "salary"})["state"]["known"]["chunks"]) == 1
    assert narrow.run(flow, {"q": "salary"})["state"]["known"]["chunks"] == []


def test_what_a_child_retrieved_is_withheld_from_a_viewer_who_may_not_read_it(finance, operator, member, embeddings):
    add(finance, "Pay", "The salary is 90000.", roles=["finance"])
    done = finance.run(line(node("SubFlow", flow=line(LOOKUP), input={"q": "salary"})))

    def seen_by(viewer):
        return json.dumps([viewer.read(done), viewer.events(done), viewer.get("/flows/executions")])

    assert "90000" in seen_by(member("frank", "operator", "finance"))
    assert "90000" not in seen_by(operator)


def test_a_retry_is_withheld_as_its_origin_is(finance, operator, embeddings):
    add(finance, "Pay", "The salary is 90000.", roles=["finance"])
    failed = finance.run(line(LOOKUP, node("SetState", values={"x": "{{ unset }}"})), {"q": "salary"})
    again = finance.rested(finance.post(f"/flows/executions/{failed['id']}/retry"))
    assert "90000" in json.dumps(again["state"])
    assert "90000" not in json.dumps([operator.read(again), operator.events(again)])
    for action, body in (("retry", {}), ("fork", {"seq": 1})):
        operator.post(f"/flows/executions/{again['id']}/{action}", body, expect=403)


def test_restricting_a_document_withholds_the_executions_that_read_it_before(finance, operator, embeddings):
    document = add(finance, "Pay", "The salary is 90000.")
    done = finance.run(line(LOOKUP), {"q": "salary"})
    assert not operator.read(done)["withheld"]
    finance.call("PATCH", f"/knowledge/documents/{document['id']}", {"roles": ["finance"]})
    assert operator.read(done)["withheld"]
    finance.call("DELETE", f"/knowledge/documents/{document['id']}", expect=204)
    assert (operator.read(done)["withheld"], finance.read(done)["withheld"]) == (True, False)


def test_a_fact_drawn_from_restricted_evidence_is_for_those_who_may_read_all_of_it(finance, member, embeddings):
    both = member("bea", "operator", "finance", "legal")
    add(both, "Pay", "The salary is 90000.", roles=["finance"])
    add(both, "Suit", "The salary is disputed.", roles=["legal"])
    assert both.run(line(LOOKUP, WRITE), {"q": "salary"})["status"] == "completed"
    assert (len(facts(both)), facts(finance), facts(member("lee", "legal"))) == (1, [], [])
    listed = both.run(line(node("SpoFilter", subject="acme")))
    assert finance.read(listed)["withheld"]
