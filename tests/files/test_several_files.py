"""Fields of the type `files`."""

import io
import json

from django.core.management import call_command

from flows.graph.field_schemas import input_schema
from flows.graph.fields import Field
from flows.models import Execution
from tests.graphs import graph, node
from tests.knowledge.uploads import upload
from tests.triggers.test_bodies import add, call, execution_of, multipart

SCANS = {"name": "scans", "type": "files"}
FLOW = graph("start>end", start=node("Start", inputs=[SCANS]))


def test_it_takes_several_files_or_one_and_state_holds_their_true_references(operator, user):
    a, b = upload(user, "a.txt", "a"), upload(user, "b.txt", "b")
    flow = operator.save(FLOW)
    for given, held in (([a | {"name": "forged"}, b["id"]], [a, b]), (a, [a]), (b["id"], [b])):
        assert user.run(flow, {"scans": given})["output"] == {"scans": held}
    assert operator.send("GET", f"/files/{b['id']}").content == b"b"
    for given, cause in [
        ([], "is required"),
        ([a, "/etc/hostname"], "at item 2: must be a file"),
        ([a, upload(operator, "private.txt", "c")], "there is no such file"),
        ([a] * 101, "has 101 files, and the limit is 100"),
        (7, "must be a list of files"),
    ]:
        assert cause in user.run(flow, {"scans": given}, expect=400)["details"]["scans"]


def test_a_webhooks_form_fills_it_with_one_file_or_with_many(operator):
    hook = add(operator, FLOW)
    for names in (["1.png"], ["1.png", "2.png"]):
        fired = call(hook, **multipart(files=[("scans", (name, b"x")) for name in names]))
        assert [file["name"] for file in execution_of(operator, fired)["input"]["scans"]] == names


def test_the_command_line_takes_paths(operator, tmp_path):
    paths = [tmp_path / "a b.txt", tmp_path / "c.txt"]
    for path in paths:
        path.write_text(path.name)
    operator.save(FLOW, name="scans")
    call_command("flow", "run", "scans", "--input", json.dumps({"scans": list(map(str, paths))}), stdout=io.StringIO())
    assert [file["name"] for file in Execution.objects.get().input["scans"]] == ["a b.txt", "c.txt"]


def test_agents_and_mcp_clients_are_asked_for_a_list_of_ids():
    described = input_schema([Field.model_validate(SCANS)])["properties"]["scans"]
    assert (described["type"], described["items"], described["minItems"]) == ("array", {"type": "string"}, 1)
