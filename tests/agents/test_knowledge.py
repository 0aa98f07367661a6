from tests.agents.conftest import ask, document, told
from tests.graphs import line, node


def test_its_sources_are_those_that_were_retrieved_and_cited(operator, user, model):
    document(operator, "Refunds", "Refunds are paid within 14 days of the refund request.")
    document(operator, "Parking", "There are no refunds for parking.")
    model.replies = ["Within 14 days [1, 8], says days[0] [9]."]
    run = ask(user, "knowledge", "When are refunds paid?")
    assert run["answer"] == "Within 14 days [1], says days[0]."
    assert [(source["number"], source["title"]) for source in run["sources"]] == [(1, "Refunds")]
    assert "no refunds for parking" in told(model)


def test_it_says_that_it_found_nothing_without_asking_the_model(user, model):
    run = ask(user, "knowledge")
    assert (run["status"], run["answered"], run["sources"], model.requests) == ("completed", False, [], [])
    assert "found nothing" in run["answer"]


def test_passages_that_do_not_answer_are_not_given_as_sources(operator, model):
    document(operator, "Pets", "Pets are welcome.")
    model.replies = ["NOT_FOUND"]
    run = ask(operator, "knowledge")
    assert (run["answered"], run["sources"]) == (False, [])


def test_it_reads_facts_too(operator, model):
    operator.post("/knowledge/triples", {"subject": "checkout", "predicate": "depends on", "object": "payments"})
    [source] = ask(operator, "knowledge", "What does checkout depend on?")["sources"]
    assert (source["text"], source["document_id"]) == ("checkout depends on payments", None)


def test_it_retrieves_with_the_askers_roles_and_the_run_is_withheld_from_others(member, operator, user, model):
    treasurer = member("tess", "operator", "finance")
    document(treasurer, "Salaries", "The salary of a keeper is 41,000.", roles=["finance"])
    model.replies = ["It is 41,000 [1]."]
    assert not ask(user, "knowledge", "What is the salary?")["answered"]
    run = ask(treasurer, "knowledge", "What is the salary?")
    assert treasurer.get(f"/runs/{run['id']}")["answer"] == "It is 41,000 [1]."
    assert operator.get(f"/runs/{run['id']}")["withheld"]
    assert "41,000" not in str(operator.get("/runs"))


def test_what_an_agent_node_retrieves_restricts_who_sees_its_execution(member, operator, user, model):
    treasurer = member("tess", "operator", "finance")
    document(treasurer, "Salaries", "The salary of a keeper is 41,000.", roles=["finance"])
    flow = operator.save(line(node("Agent", agent="knowledge", prompt="salary")))
    assert user.run(flow)["state"]["n1"]["sources"] == []
    execution = treasurer.run(flow)
    assert execution["state"]["n1"]["sources"][0]["title"] == "Salaries"
    assert "41,000" in str(treasurer.read(execution))
    assert "41,000" not in str([operator.read(execution), operator.events(execution), operator.get("/runs")])


def test_a_footnote_or_a_list_that_is_quoted_from_a_passage_is_no_citation(operator, model):
    document(operator, "Leave", "Parental leave lasts 16 weeks.[2] Leave is on levels [3, 40].\n[2] Leave Act 2019.")
    document(operator, "Sickness", "Sick leave needs a note from a doctor.")
    model.replies = ["It lasts 16 weeks [2], on levels [3, 40]; set `days = [9]` [1]."]
    run = ask(operator, "knowledge", "How long is parental leave?")
    assert run["answer"] == "It lasts 16 weeks [note 2], on levels [3, 40]; set `days = [9]` [1]."
    assert [source["title"] for source in run["sources"]] == ["Leave"]
    assert "16 weeks.[2]" in run["sources"][0]["text"]
    assert "[note 2] Leave Act" in told(model)
    model.replies = ["It lasts 16 weeks [1][2]."]
    assert ask(operator, "knowledge", "How long is parental leave?")["answer"] == "It lasts 16 weeks [1][2]."


def test_a_citation_counts_although_a_passage_has_a_footnote_of_that_number(operator, model):
    document(operator, "Leave", "Parental leave lasts 16 weeks [1]. Leave is paid for 8 weeks [2].")
    document(operator, "Sickness", "Sick leave runs for two weeks.")
    model.replies = ["It is 16 weeks [1]. Sick leave runs for two weeks [2]."]
    run = ask(operator, "knowledge", "How long is parental leave?")
    assert (run["answer"], len(run["sources"])) == ("It is 16 weeks [1]. Sick leave runs for two weeks [2].", 2)
