"""schemathesis against a real server, with the ids of real records, so that it gets past the 404s.

QADRA_TEST_EXAMPLES says how many requests to make up for each operation.
"""

import os
import subprocess
import sys

from tests.graphs import asks, line

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(embedded):
    embedded.env["QADRA_EMBEDDING_MODEL"] = "off"
    server, api = embedded.serve(), embedded.member()
    flow = api.save(line(asks()))
    conversation = api.post("/conversations", {"flow_id": flow["id"]})
    api.post(f"/conversations/{conversation['id']}/messages", {"content": "Hello"})
    ids = {
        "/api/flows/\\{": flow["id"],
        "/api/flows/executions/": api.run(flow)["id"],
        "/api/triggers/": api.post(f"/flows/{flow['id']}/triggers", {"name": "in", "kind": "webhook"})["id"],
        "/api/knowledge/documents/": api.post("/knowledge/documents", {"title": "A", "text": "Some text."})["id"],
        "/api/conversations/": conversation["id"],
    }
    (embedded.folder / "schemathesis.toml").write_text(
        "".join(
            f"[[operations]]\ninclude-path-regex = '^{path}'\nparameters = {{ 'path.id' = '{id}', 'query.wait' = 0 }}\n"
            for path, id in ids.items()
        )
    )
    # Saving or trying a webhook would look up or call an address that it made up.
    calls_out = ["--exclude-name-regex", "^(POST|PATCH) /api/notices/hooks"]
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{embedded.url}/api/schema", "--checks", CHECKS),
        *("--header", f"Authorization: Bearer {api.token}", "--phases", "fuzzing", "--seed", "1", "--no-shrink"),
        *("--max-examples", os.environ.get("QADRA_TEST_EXAMPLES", "5"), "--generation-database", "none"),
        *("--suppress-health-check", "all", "--request-timeout", "60", "--no-color", *calls_out),
    ]
    done = subprocess.run(command, cwd=embedded.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"level": "info"' in server.log.read_text()
    assert '"level": "error"' not in server.log.read_text()


def test_a_made_up_cursor_is_a_400(user):
    for cursor in ("cD14", "cD0wMDAxLTAxLTAxIDAwOjAwJTJCMjM6MDA="):
        assert user.get(f"/flows/executions?cursor={cursor}", expect=400)["code"] == "invalid"
