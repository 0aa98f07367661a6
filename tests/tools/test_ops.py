import gzip
import json
import os
import time

import pytest

from qadra.core import connections
from qadra.core.errors import Invalid
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.docker import DockerOnASocket, id_of
from tests.standins.kubernetes import TOKEN, Kubernetes
from tests.tools.conftest import allow, approved, call, tenant
from tests.tools.servers import Prometheus


@pytest.fixture
def log(tmp_path, transactional_db):
    allow("read_log", "app", str(tmp_path / "app.log"))
    return tmp_path / "app.log"


@pytest.fixture
def cluster(tmp_path, transactional_db):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    with Kubernetes(tmp_path) as server:
        url = f"{server.url}?ca={server.authority}&token_file={tmp_path}/token"
        connections.save(tenant(), "cluster", url, kind="kubernetes")
        for tool in ("kubernetes_read", "restart_deployment"):
            allow(tool, "checkout", "shop/checkout")
        yield server


def test_a_host_snapshot_has_figures_and_no_command_lines(operator):
    snapshot = call(operator, "host_snapshot")
    assert snapshot["cpus"] == os.cpu_count()
    assert 0 < snapshot["memory"]["used_percent"] < 100
    assert "/" in [disk["mount"] for disk in snapshot["disks"]]
    assert {key for process in snapshot["processes"] for key in process} == {"name", "cpu_percent", "memory_mb"}


def test_a_log_is_condensed_without_merging_what_differs(operator, log):
    lines = [
        f"10:00:{second:02},{second + 100} GET /orders/{second + 300} 200 in {second + 10} ms" for second in range(60)
    ]
    lines[20:20] = ["10:00:20,120 GET /orders/320 500 in 30 ms", "10:00:20,120 GET /orders/320 200 in 9000 ms"]
    log.write_text("\n".join(lines))
    read = call(operator, "read_log", "app")
    assert read == {"lines": [*lines[20:22], f"{lines[-1]} [60 like this]"], "lines_read": 62, "truncated": False}
    assert call(operator, "read_log", "app", contains=" 500 ")["lines"] == [lines[20]]


def test_a_large_log_gives_a_bounded_end(operator, log):
    with log.open("w") as file:
        file.seek(5 * 2**30)
        file.writelines(f"\n{'word ' * (number % 700)}" for number in range(2_000))
        file.write("\nthe end")
    read = call(operator, "read_log", "app", lines=500)
    assert (read["lines"][-1], read["truncated"], len(json.dumps(read)) < 25_000) == ("the end", True, True)


def test_a_logs_secrets_can_be_neither_read_nor_guessed(operator, log):
    log.write_bytes(b"\xef\xbb\xbf\x1b[31mpassword\x1b[0m=hunter2 caf\xe9\r\n")
    assert call(operator, "read_log", "app")["lines"] == ["password=[redacted] caf\ufffd"]
    assert call(operator, "read_log", "app", contains="=hun")["lines"] == []


def test_a_log_that_cannot_be_read_says_why(operator, log):
    def fault():
        return call(operator, "read_log", "app", expect=502)["message"]

    assert "No such file" in fault()
    for content, cause in ((gzip.compress(b"a"), "is compressed"), ("a".encode("utf-16"), "UTF-16")):
        log.write_bytes(content)
        assert cause in fault()
    log.unlink()
    os.mkfifo(log)
    assert "not an ordinary file" in fault()


def test_a_caller_can_name_no_path_of_their_own(operator, log):
    log.write_text("hello")
    assert call(operator, "read_log", str(log), expect=403)["code"] == "target_refused"
    assert '"path" is not a field' in call(operator, "read_log", "app", path=str(log), expect=400)["message"]


def test_allowlisted_queries_run_on_a_real_prometheus(operator, service):
    now = int(time.time())
    samples = "".join(
        f'latency{{service="checkout"}} {11 - age} {(now - age * 60) * 1000}\n' for age in range(10, 0, -1)
    )
    service.replies["/metrics"] = [Reply(samples.encode(), headers={"Content-Type": "text/plain; version=0.0.4"})] * 50
    service.replies["/read"] = [Reply(b"the store is down", 500)] * 1000
    server = Prometheus(service).start()
    try:
        connections.save(tenant(), "metrics", server.url, kind="prometheus")
        queries = {"latency": "latency", "nan": "latency * 0 / 0", "broken": "sum("}
        for name, query in queries.items():
            allow("prometheus_query", name, query)
        [series] = eventually(lambda: time.sleep(0.2) or call(operator, "prometheus_query", "latency")["series"])
        assert (series["labels"]["service"], series["first"], series["last"], series["max"]) == ("checkout", 1, 10, 10)
        assert call(operator, "prometheus_query", "latency", minutes=43_200)["series"][0]["last"] == 10
        assert call(operator, "prometheus_query", "nan")["series"][0]["last"] is None
        assert "store is down" in call(operator, "prometheus_query", "latency")["warnings"][0]
        assert "parse error" in call(operator, "prometheus_query", "broken", expect=502)["message"]
        assert call(operator, "prometheus_query", "up", expect=403)["code"] == "target_refused"
    finally:
        server.remove()
    connections.save(tenant(), "metrics", service.url, kind="prometheus")
    assert "not as Prometheus does" in call(operator, "prometheus_query", "latency", expect=502)["message"]


@pytest.mark.parametrize("container", ["checkout", "console"])
def test_a_container_is_read_without_its_environment(operator, docker, container):
    read = call(operator, "docker_read", container)
    assert (read["health"], read["restarts"]) == ("unhealthy", 2)
    assert read["usage"] == {"cpu_percent": 80, "memory_mb": 200, "memory_limit_mb": 512}
    assert read["log"]["lines"] == ["listening", "connecting with password=[redacted]", "pool exhausted"]
    assert "from-the-environment" not in str(read)


def test_a_name_that_only_begins_another_containers_id_restarts_nothing(operator, approver, docker):
    allow("restart_container", name := id_of("checkout")[:2])
    approval_id = approved(operator, approver, target=name)
    error = call(operator, "restart_container", name, agent="ops", approval_id=approval_id, expect=502)
    assert ("no container named" in error["message"], docker.restarted) == (True, [])


def test_an_engine_is_reached_on_the_socket_that_its_connection_names(operator, tmp_path):
    with pytest.raises(Invalid, match="needs a connection"):
        allow("docker_read", "checkout")
    with DockerOnASocket(tmp_path / "s") as engine:
        connections.save(tenant(), "engine", engine.url, kind="docker")
        allow("docker_read", "checkout")
        assert call(operator, "docker_read", "checkout")["status"] == "running"
    assert 'cannot connect to "engine"' in call(operator, "docker_read", "checkout", expect=502)["message"]


@pytest.mark.parametrize(("status", "outcome"), [(500, "failed"), (504, "unknown")])
def test_a_restart_that_goes_wrong_is_failed_or_unknown(operator, approver, docker, status, outcome):
    docker.fault, approval_id = Reply({"message": "no luck"}, status), approved(operator, approver)
    call(operator, "restart_container", "checkout", agent="ops", approval_id=approval_id, expect=502)
    approval = operator.get(f"/approvals/{approval_id}")
    assert (approval["status"], approval["outcome"], "no luck" in approval["error"]) == ("consumed", outcome, True)


def test_a_crash_loop_is_seen_although_its_pod_is_running(operator, cluster):
    read = call(operator, "kubernetes_read", "checkout")
    worst = read["pods"][0]
    assert (worst["phase"], worst["ready"], worst["containers"][0]["state"]) == ("Running", False, "CrashLoopBackOff")
    assert read["problems"] == ["Deployment does not have minimum availability."]
    assert read["warnings"] == ["checkout-b: BackOff: See the pod"]
    assert read["log"]["lines"] == ["API_KEY=[redacted] loaded", "out of memory"]
    assert {"tailLines", "limitBytes"} < cluster.requests[-1].query.keys()


def test_a_part_that_is_forbidden_leaves_the_rest_of_the_reading(operator, cluster):
    cluster.forbidden = {"events"}
    read = call(operator, "kubernetes_read", "checkout")
    assert ("events is forbidden" in read["warnings"]["error"], len(read["pods"])) == (True, 2)


def test_a_cluster_with_an_unknown_certificate_gets_no_token(operator, cluster):
    connections.save(tenant(), "cluster", cluster.url, kind="kubernetes", headers={"Authorization": f"Bearer {TOKEN}"})
    assert "certificate" in call(operator, "kubernetes_read", "checkout", expect=502)["message"]
    assert not cluster.requests


def test_a_deployment_is_restarted_by_one_patch_unless_it_is_paused(operator, approver, cluster):
    for cluster.paused, expect in ((True, 502), (False, 200)):
        approval_id = approved(operator, approver, tool="restart_deployment")
        call(operator, "restart_deployment", "checkout", agent="ops", approval_id=approval_id, expect=expect)
    [patch] = cluster.patches
    assert list(patch["spec"]["template"]["metadata"]["annotations"]) == ["kubectl.kubernetes.io/restartedAt"]


@pytest.mark.parametrize(
    ("tool", "value"),
    [("restart_deployment", "shop/"), ("restart_deployment", "checkout"), ("docker_read", "a/../b"), ("read_log", "a")],
)
def test_a_target_that_could_mean_something_else_cannot_be_listed(transactional_db, tool, value):
    with pytest.raises(Invalid, match=f'"{value}" is not'):
        allow(tool, "name", value)
