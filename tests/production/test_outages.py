"""What callers are told when the database is down or a disk is full."""

import resource
import shutil

import psutil
import pytest
from django.test import Client

from tests import services
from tests.graphs import asks, line
from tests.installation import Installation
from tests.services import eventually


def test_requests_get_503_while_postgresql_is_down_and_work_goes_on_after(tmp_path):
    postgres = services.Postgres().start()
    try:
        with Installation(tmp_path, DATABASE_URL=postgres.new_database()) as qadra:
            qadra.serve()
            api = qadra.member()
            paused = api.run(line(asks()))
            postgres.stop()
            for _ in range(3):
                refused = api.send("GET", "/flows")
                assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
                assert refused.json()["error"]["code"] == "database_unavailable"
            page = api.http.get("/flows/", headers={"Accept": "text/html", "Cookie": f"sessionid={'a' * 32}"})
            assert (page.status_code, "cannot use its database" in page.text) == (503, True)
            postgres.start()
            eventually(lambda: api.send("GET", "/flows").is_success)
            assert api.answer(paused)["status"] == "completed"
    finally:
        postgres.remove()


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux limits another process's files")
def test_an_upload_that_cannot_be_written_gets_507_and_leaves_nothing(embedded):
    web, api = embedded.serve(), embedded.member()

    def upload(size):
        return api.http.post("/api/files", files={"file": ("large.bin", b"x" * size)})

    psutil.Process(web.pid).rlimit(resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    for size in (60_000, 3_000_000):  # the first fails in the storage, and the second in the server's temporary file
        refused = upload(size)
        assert (refused.status_code, refused.json()["error"]["code"]) == (507, "disk_full")
    assert not [path for path in (embedded.folder / "home" / "files").rglob("*") if path.is_file()]
    psutil.Process(web.pid).rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert upload(60_000).status_code == 201


def test_readiness_fails_on_a_full_disk(transactional_db, monkeypatch):
    assert Client().get("/health/ready").json()["checks"]["disk"] == "ok"
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1_000_000))
    ready = Client().get("/health/ready")
    assert (ready.status_code, ready.json()["failed"]) == (503, ["disk"])
