from tests.graphs import asks, line, sets
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.triggers.conftest import add, call, execution_of, firings
from tests.triggers.test_command import qadra


def test_the_log_says_how_each_execution_ended_and_why_to_those_who_may_see_it(operator, member):
    hook = add(operator, operator.save(line(asks(), sets(n="{{ n + 1 }}")), name="Sums", title="Sum of {{ n }}"))
    _, failed, private = (operator.answer(execution_of(operator, call(hook, {"n": n}))) for n in (1, "OPEN", "PRIVATE"))
    keep_to(operator, private)
    receipt = call(hook, {"n": 2})
    assert "execution" not in receipt
    assert execution_of(operator, receipt)["status"] == "paused"

    oscar = member("oscar", "operator")
    log = [each["execution"] for each in firings(oscar, hook)]
    assert [each["status"] for each in log] == ["completed", "failed", "failed", "paused"]
    assert (log[1]["error"], log[1]["title"], log[2]["withheld"]) == (failed["error"], "Sum of OPEN", True)
    page = visit(oscar).get(f"/triggers/{hook['id']}/").words
    assert page.count("OPEN") == 2
    assert "PRIVATE" not in f"{page}{log}"
    assert firings(operator, hook)[2]["execution"]["error"] == private["error"]
    assert f"failed: {failed['error']}" in qadra("log", "Sums", "first")

    assert oscar.get(f"/triggers/{hook['id']}")["failures_in_a_row"] == 2
    operator.answer({"id": receipt["execution_id"]})
    assert oscar.get(f"/triggers/{hook['id']}")["failures_in_a_row"] == 0
