"""What is too large or too deep is refused, and the server's peak memory hardly moves."""

import json
import re
import socket
from pathlib import Path

from tests.graphs import line, sets

MEGABYTE = 1024 * 1024
CAP = 150 * MEGABYTE
"""Above the server's peak before these requests. The largest of them is twice this."""


def peak(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


def megabytes(count):
    return (b"[" * MEGABYTE for _ in range(count))


def test_oversized_and_deep_bodies_uploads_and_templates_are_refused_under_a_memory_cap(embedded):
    server, api = embedded.serve(), embedded.member()
    flow = api.save(line(output={"a": "{{ a }}"}))
    api.run(flow, {"a": 1})
    before = peak(server)

    for path, kind in (("/api/flows", "application/json"), ("/api/files", "multipart/form-data; boundary=x")):
        for length in ({}, {"Content-Length": str(300 * MEGABYTE)}):
            refused = api.http.post(path, content=megabytes(300), headers={"Content-Type": kind, **length})
            assert (refused.status_code, refused.json()["error"]["code"]) == (413, "too_large")
    with socket.create_connection(("127.0.0.1", embedded.port), timeout=30) as unsent:
        unsent.sendall(b"POST /login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert unsent.recv(100).startswith(b"HTTP/1.1 413")

    for opening in ("[", '{"a":'):
        api.post(f"/flows/{flow['id']}/execute", opening * 1_000_000, expect=400)
    for template in ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "{% if a %}" * 5000, "{{ a }}" * 1_000_000):
        api.start(line(sets(a=template)), expect=400)
    for template in ("{{ 'x' * 10**10 }}", "{{ 9 ** (9 ** 9) }}", "{% for a in b %}{{ b }}{{ b }}{% endfor %}"):
        assert api.run(line(sets(a=template)), {"b": list(range(20_000))})["status"] == "failed"

    assert peak(server) - before < CAP
    chunks = iter([json.dumps({"input": {"a": "in chunks"}}).encode()])
    sent = api.http.post(
        f"/api/flows/{flow['id']}/execute", content=chunks, headers={"Content-Type": "application/json"}
    )
    assert sent.json()["input"] == {"a": "in chunks"}
