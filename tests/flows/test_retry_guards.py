"""A retry or a fork gives nobody sight or use of anything that they did not have."""

from qadra import connections
from tests.flows.test_cases import save_test
from tests.flows.test_retry import BROKEN, approve, fork, posts, retry
from tests.graphs import line, node, sets
from tests.standins.base import Reply
from tests.tools.conftest import RESTART, docker  # noqa: F401


def test_restricted_knowledge_stays_withheld_in_a_retry_or_a_fork_and_out_of_tests(member, operator):
    finance = member("fay", "operator", "finance")
    fact = {"subject": "Acme", "predicate": "pays", "object": "90000", "roles": ["finance"]}
    finance.post("/knowledge/triples", fact)
    failed = finance.run(line(node("SpoFilter", subject="Acme"), sets(x="{{ x }}")))
    retry(operator, failed, expect=403)
    fork(operator, failed, 1, expect=403)
    save_test(finance, failed, expect=403)
    for made in retry(finance, failed), fork(finance, failed, failed["seq"], state={"x": 1}):
        assert "90000" in str(made)
        assert "90000" not in str([operator.read(made), operator.events(made)])


def test_a_fork_reads_knowledge_with_the_roles_of_whoever_forks(member, operator):
    finance = member("fay", "operator", "finance")
    finance.post("/knowledge/triples", {"subject": "Acme", "predicate": "pays", "object": "1", "roles": ["finance"]})
    done = finance.run(line(node("SpoFilter", subject="{{ who }}")), {"who": "Globex"})
    assert fork(operator, done, 1, state={"who": "Acme"})["output"]["n1"] == []


def test_what_a_conversation_started_stays_its_owners(operator, user, service):
    service.replies["/a"] = [BROKEN]
    conversation = user.post("/conversations", {"flow_id": operator.save(line(posts(service, "a")))["id"]})
    user.send("POST", f"/conversations/{conversation['id']}/messages", {"content": "A secret"})
    failed = user.rested(user.get("/flows/executions")["results"][0])
    retry(operator, failed, expect=403)
    done = retry(user, failed)
    assert (done["output"]["user_message"], operator.read(done)["withheld"]) == ("A secret", True)
    save_test(operator, done, expect=403)


def test_only_someone_who_may_use_a_flows_connections_forks_it(member, operator, service):
    connections.save(operator.tenant, "bank", service.url, roles=["finance"])
    done = operator.run(member("fay", "operator", "finance").save(line(node("Http", connection="bank"))))
    assert "finance" in fork(operator, done, 1, expect=403)["message"]


def test_a_risky_tool_runs_again_only_on_a_new_approval(operator, approver, docker):  # noqa: F811
    docker.fault = Reply({"message": "no luck"}, 500)
    approve(approver, paused := operator.run(line(node("Tool", **RESTART))))
    failed, calls, docker.fault = operator.rested(paused), len(docker.requests), None
    [decided] = operator.events(failed, "input_received")
    again = retry(operator, failed)
    assert [each["status"] for each in (again, fork(operator, failed, decided["seq"]))] == ["paused"] * 2
    assert len(docker.requests) == calls
    approve(approver, again)
    assert (operator.rested(again)["status"], len(docker.restarted)) == ("completed", 2)
