"""An Agent node's `tools`, where a built-in tool's target is a connection."""

from qadra import connections
from tests.agents.conftest import offered
from tests.agents.test_inline import agent, problems

MAIL = {"options": {"from": "desk@example.com"}}


def test_a_connection_that_is_for_some_roles_is_named_by_someone_who_holds_one(operator, member, model):
    for name, roles in (("open", ()), ("payroll", ["hr"]), ("demo", ["hr"])):
        connections.save(operator.tenant, name, "smtp://127.0.0.1:1", roles=roles, **MAIL)
    harriet = member("harriet", "operator", "hr")
    for flow_data, target in [
        (agent("send_email:payroll"), "payroll"),
        (agent("send_email", connection="demo"), "demo"),
        (agent("send_email"), "open"),
    ]:
        if target != "open":
            operator.post("/flows", {"name": "mine", "flow_data": flow_data}, expect=403)
        model.replies = ["Nothing to send."]
        assert operator.run(harriet.save(flow_data))["status"] == "completed"
        assert offered(model, -1)["send_email"]["parameters"]["properties"]["target"]["enum"] == [target]


def test_a_tool_that_the_nodes_database_would_leave_with_no_target_is_reported(operator, database, model):
    database()
    [problem] = problems(operator, agent("sql_query", "send_email", connection="zoo"))
    assert '"send_email" cannot use the connection "zoo"' in problem
