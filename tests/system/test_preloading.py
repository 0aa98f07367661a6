"""A server loads the slow libraries that its installation uses before it takes work, and no others."""

SLOW = {"pydantic_ai", "anthropic", "openai", "mcp"}


def loaded_before_any_request(qadra):
    qadra.env["PYTHONPROFILEIMPORTTIME"] = "1"
    server = qadra.serve()
    return SLOW & {line.rpartition("|")[2].strip() for line in server.log.read_text().splitlines()}


def test_an_installation_without_a_model_loads_none(embedded):
    assert loaded_before_any_request(embedded) == set()


def test_that_of_a_model_connection_is_loaded(embedded):
    embedded.quick_json("connection", "add", "own", embedded.url, "--kind", "model", "--provider", "anthropic")
    assert loaded_before_any_request(embedded) == {"pydantic_ai", "anthropic"}
