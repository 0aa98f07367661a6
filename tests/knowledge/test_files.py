import base64
import json
from datetime import timedelta

from django.core.files.storage import default_storage
from django.utils import timezone

from flows.services import attachments
from qadra.core.storage import StoredFile
from tests.graphs import asks, graph, line, node
from tests.knowledge.uploads import upload

FILE = {"name": "scan", "type": "file"}


def taking_a_file(*nodes):
    named = {f"n{place}": each for place, each in enumerate(nodes, 1)}
    return graph(">".join(["start", *named, "end"]), start=node("Start", inputs=[FILE]), **named)


def test_a_file_field_takes_an_upload_or_its_id_and_state_holds_the_true_reference(operator):
    file = upload(operator, "März.txt", "hello")
    assert file == {"id": file["id"], "name": "März.txt", "size": 5, "content_type": "text/plain"}
    for given in (file, file["id"], {**file, "name": "forged.pdf"}):
        assert operator.run(taking_a_file(), {"scan": given})["output"] == {"scan": file}


def test_a_field_refuses_a_path_and_the_files_of_others(operator, user, outsider, tmp_path):
    (path := tmp_path / "local.txt").write_text("on the server")
    flow = operator.save(taking_a_file())
    for given in (str(path), 7, upload(outsider, "a.txt", "a"), upload(operator, "b.txt", "b")["id"]):
        assert list(user.run(flow, {"scan": given}, expect=400)["details"]) == ["scan"]


def test_a_download_is_an_attachment_for_those_who_see_the_execution(operator, user, member, outsider):
    file = upload(user, "page.html", "<script>alert(1)</script>")
    path = f"/files/{file['id']}"
    operator.get(path, expect=404)
    user.run(operator.save(taking_a_file()), {"scan": file})
    for reader in (user, operator):
        reply = reader.send("GET", path)
        assert reply.content == b"<script>alert(1)</script>"
        assert reply["Content-Type"] == "application/octet-stream"
        assert reply["Content-Disposition"] == 'attachment; filename="page.html"'
    for other in (member("ursula", "user"), outsider):
        other.get(path, expect=404)


def test_a_question_opens_a_file_to_its_role_only_if_it_shows_the_file(operator, member):
    finance = member("fay", "finance")
    for prompt, status in (("Pay?", 404), ("Pay /api/files/{{ scan.id }}?", 200)):
        file = upload(operator, "invoice.txt", "100")
        operator.run(taking_a_file(asks(prompt=prompt, role="finance")), {"scan": file})
        assert finance.send("GET", f"/files/{file['id']}").status_code == status


def test_the_model_sees_a_picture_that_someone_else_answered_with(operator, member, model):
    clerk = member("clara", "clerk")
    paused = operator.run(line(asks(FILE, role="clerk"), node("LLM", prompt="What is it?", files="{{ scan }}")))
    clerk.answer(paused, {"scan": upload(clerk, "photo.png", b"\x89PNG pixels")})
    assert operator.rested(paused)["status"] == "completed"
    text, picture = model.requests[0].json()["messages"][-1]["content"]
    assert text["text"] == "What is it?"
    assert picture["image_url"]["url"] == "data:image/png;base64," + base64.b64encode(b"\x89PNG pixels").decode()


def test_a_node_refuses_a_reference_that_was_smuggled_past_the_fields(operator, user, model):
    flow = operator.save(line(node("LLM", prompt="Describe it", files=["{{ scan }}"])))
    assert "no such file" in user.run(flow, {"scan": upload(operator, "private.png", b"x")})["error"]
    assert "a.txt is not a PNG" in user.run(flow, {"scan": upload(user, "a.txt", b"x")})["error"]
    assert "a.pdf is named as a PDF, but is not one" in user.run(flow, {"scan": upload(user, "a.pdf", b"x")})["error"]
    assert not model.requests


def test_too_large_an_upload_is_refused(user, settings):
    settings.QADRA_MAX_FILE_BYTES = 10
    for size in (11, 200_000):
        assert "QADRA_MAX_FILE_BYTES" in upload(user, "big.bin", b"x" * size, expect=413)["message"]


def test_a_file_goes_after_a_day_unless_an_execution_has_it(operator):
    used, unused = upload(operator, "used.txt", "a"), upload(operator, "unused.txt", "b")
    operator.run(taking_a_file(), {"scan": used})
    path = StoredFile.objects.get(pk=unused["id"]).path
    assert default_storage.exists(path)
    StoredFile.objects.update(created_at=timezone.now() - timedelta(hours=25))
    upload(operator, "new.txt", "c")
    attachments.discard_unused()
    assert {file.name for file in StoredFile.objects.all()} == {"used.txt", "new.txt"}
    assert not default_storage.exists(path)


def test_the_command_line_takes_local_paths(embedded):
    flow = embedded.write("flow.json", taking_a_file(asks({"name": "second", "type": "file"})))
    given = ["--input", json.dumps({"scan": "flow.json"}), "--answer", json.dumps({"second": str(flow)})]
    output = embedded.json("flow", "run", flow, *given)["output"]
    assert output["scan"]["name"] == output["second"]["name"] == "flow.json"
    assert (
        "cannot read nowhere.pdf"
        in embedded.run("flow", "run", flow, "--input", '{"scan": "nowhere.pdf"}', expect=2).stderr
    )


def test_a_retry_keeps_the_files_of_its_origin(operator):
    file = upload(operator, "a.txt", "a")
    failed = operator.run(taking_a_file(node("SetState", values={"x": "{{ unset }}"})), {"scan": file})
    again = operator.rested(operator.post(f"/flows/executions/{failed['id']}/retry"))
    assert {str(use.root_id) for use in StoredFile.objects.get().uses.all()} == {failed["id"], again["id"]}
