import gzip
import json
import os
import time

import pytest

from agents.tools.contract import Target, ToolError
from qadra import connections
from qadra.core.errors import Invalid
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.docker import Docker, DockerOnASocket, id_of
from tests.tools.bare import at, fault, tried, use
from tests.tools.conftest import allow, approved, call, tenant
from tests.tools.servers import Prometheus


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


@pytest.fixture
def app(log):
    return Target(name="app", value=str(log))


@pytest.fixture
def engine():
    with Docker() as server:
        yield server


def test_a_host_snapshot_has_figures_and_no_command_lines():
    snapshot = use("host_snapshot")
    assert snapshot["cpus"] == os.cpu_count()
    assert 0 < snapshot["memory"]["used_percent"] < 100
    assert "/" in [disk["mount"] for disk in snapshot["disks"]]
    assert {key for process in snapshot["processes"] for key in process} == {"name", "cpu_percent", "memory_mb"}


def test_a_log_is_condensed_without_merging_what_differs(app, log):
    lines = [
        f"10:00:{second:02},{second + 100} GET /orders/{second + 300} 200 in {second + 10} ms" for second in range(60)
    ]
    lines[20:20] = ["10:00:20,120 GET /orders/320 500 in 30 ms", "10:00:20,120 GET /orders/320 200 in 9000 ms"]
    log.write_text("\n".join(lines))
    read = use("read_log", app)
    assert read == {"lines": [*lines[20:22], f"{lines[-1]} [60 like this]"], "lines_read": 62, "truncated": False}
    assert use("read_log", app, contains=" 500 ")["lines"] == [lines[20]]


def test_a_large_log_gives_a_bounded_end(app, log):
    with log.open("w") as file:
        file.seek(5 * 2**30)
        file.writelines(f"\n{'word ' * (number % 700)}" for number in range(2_000))
        file.write("\nthe end")
    read = use("read_log", app, lines=500)
    assert (read["lines"][-1], read["truncated"], len(json.dumps(read)) < 25_000) == ("the end", True, True)


def test_a_logs_secrets_can_be_neither_read_nor_guessed(app, log):
    log.write_bytes(b"\xef\xbb\xbf\x1b[31mpassword\x1b[0m=hunter2 caf\xe9\r\n")
    assert use("read_log", app)["lines"] == ["password=[redacted] caf\ufffd"]
    assert use("read_log", app, contains="=hun")["lines"] == []


def test_a_log_that_cannot_be_read_says_why(app, log):
    assert "No such file" in fault("read_log", app).message
    for content, cause in ((gzip.compress(b"a"), "is compressed"), ("a".encode("utf-16"), "UTF-16")):
        log.write_bytes(content)
        assert cause in fault("read_log", app).message
    log.unlink()
    os.mkfifo(log)
    assert "not an ordinary file" in fault("read_log", app).message


def test_a_caller_can_name_no_path_of_their_own(log, operator):
    allow("read_log", "app", str(log))
    log.write_text("hello")
    assert call(operator, "read_log", str(log), expect=403)["code"] == "target_refused"
    assert '"path" is not a field' in call(operator, "read_log", "app", path=str(log), expect=400)["message"]


def test_queries_run_on_a_real_prometheus(service):
    now = int(time.time())
    samples = "".join(
        f'latency{{service="checkout"}} {11 - age} {(now - age * 60) * 1000}\n' for age in range(10, 0, -1)
    )
    service.replies["/metrics"] = [Reply(samples.encode(), headers={"Content-Type": "text/plain; version=0.0.4"})] * 50
    service.replies["/read"] = [Reply(b"the store is down", 500)] * 1000
    server = Prometheus(service).start()
    try:
        latency = at(server.url, "latency")
        [series] = eventually(lambda: time.sleep(0.2) or use("prometheus_query", latency)["series"])
        assert (series["labels"]["service"], series["first"], series["last"], series["max"]) == ("checkout", 1, 10, 10)
        assert use("prometheus_query", latency, minutes=43_200)["series"][0]["last"] == 10
        assert use("prometheus_query", at(server.url, "latency * 0 / 0"))["series"][0]["last"] is None
        assert "store is down" in use("prometheus_query", latency)["warnings"][0]
        assert tried("prometheus", latency) == "Prometheus answered a query."
        assert "parse error" in fault("prometheus_query", at(server.url, "sum(")).message
    finally:
        server.remove()
    assert "not as Prometheus does" in fault("prometheus_query", at(service.url, "latency")).message
    with pytest.raises(ToolError, match="not as Prometheus does"):
        tried("prometheus", at(service.url))


@pytest.mark.parametrize("container", ["checkout", "console"])
def test_a_container_is_read_without_its_environment(engine, container):
    read = use("docker_read", at(engine.url, container))
    assert (read["health"], read["restarts"]) == ("unhealthy", 2)
    assert read["usage"] == {"cpu_percent": 80, "memory_mb": 200, "memory_limit_mb": 512}
    assert read["log"]["lines"] == ["listening", "connecting with password=[redacted]", "pool exhausted"]
    assert "from-the-environment" not in str(read)


def test_a_name_that_only_begins_another_containers_id_restarts_nothing(engine):
    error = fault("restart_container", at(engine.url, id_of("checkout")[:2]))
    assert ("no container named" in error.message, engine.restarted) == (True, [])


def test_an_engine_is_reached_on_the_socket_that_its_connection_names(operator, tmp_path):
    with pytest.raises(Invalid, match="needs a connection"):
        allow("docker_read", "checkout")
    with DockerOnASocket(tmp_path / "s") as engine:
        connections.save(tenant(), "engine", engine.url, kind="docker")
        allow("docker_read", "checkout")
        assert call(operator, "docker_read", "checkout")["status"] == "running"
    assert 'cannot connect to "engine"' in call(operator, "docker_read", "checkout", expect=502)["message"]


def test_a_restart_that_goes_wrong_is_failed_or_unknown(operator, approver, docker):
    for status, outcome in ((500, "failed"), (504, "unknown")):
        docker.fault, approval_id = Reply({"message": "no luck"}, status), approved(operator, approver)
        call(operator, "restart_container", "checkout", agent="ops", approval_id=approval_id, expect=502)
        ended = operator.get(f"/approvals/{approval_id}")
        assert (ended["status"], ended["outcome"], "no luck" in ended["error"]) == ("consumed", outcome, True)


def test_a_target_that_could_mean_something_else_cannot_be_listed(transactional_db):
    for tool, value in (
        ("restart_deployment", "shop/"),
        ("restart_deployment", "checkout"),
        ("docker_read", "a/../b"),
        ("read_log", "a"),
    ):
        with pytest.raises(Invalid, match=f'"{value}" is not'):
            allow(tool, "name", value)
