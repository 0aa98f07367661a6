"""The Kubernetes tools on a real API server. They use no database, so `make test` runs them once."""

from uuid import uuid4

import pytest

from agents.tools.contract import ToolError
from tests.services import eventually
from tests.standins.kubelet import Kubelet
from tests.tools.bare import at, fault, tried, use
from tests.tools.cluster import ApiServer, Etcd

RBAC = "rbac.authorization.k8s.io"
LABELS = {"app": "checkout", "track": "stable"}

READY = {"ready": True, "state": {"running": {}}}
UNREADY = {"ready": False, "state": {"running": {}}}
INITIALIZING = {"ready": False, "state": {"waiting": {"reason": "PodInitializing"}}}
CRASHING = {
    "ready": False,
    "restartCount": 7,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}},
}


@pytest.fixture(scope="module")
def cluster():
    etcd = Etcd().start()
    server = ApiServer(etcd).start()
    (server.folder / "token").write_text("token-of-qadra\n")
    with Kubelet(server.certificate, server.key) as server.kubelet:
        address = {"type": "InternalIP", "address": "127.0.0.1"}
        status = {"addresses": [address], "daemonEndpoints": {"kubeletEndpoint": {"Port": server.kubelet.server_port}}}
        server.create("/api/v1/nodes", "node", status=status)
        yield server
    server.remove()
    etcd.remove()


class Shop:
    """A new namespace with the deployment `checkout`, where Qadra has only the permissions that the manual names."""

    def __init__(self, cluster, *, listing=("pods", "events")):
        self.cluster, self.name = cluster, uuid4().hex
        self.core = f"/api/v1/namespaces/{self.name}"
        self.deployment = f"/apis/apps/v1/namespaces/{self.name}/deployments/checkout"
        files = f"ca={cluster.certificate}&token_file={cluster.folder}/token"
        self.checkout = at(f"{cluster.url}?{files}", f"{self.name}/checkout")
        cluster.create("/api/v1/namespaces", self.name)
        self._permit(listing)
        track = {"key": "track", "operator": "In", "values": ["stable", "canary"]}
        spec = {
            "selector": {"matchLabels": {"app": "checkout"}, "matchExpressions": [track]},
            "template": {"metadata": {"labels": LABELS}, "spec": {"containers": [{"name": "web", "image": "web"}]}},
        }
        conditions = [
            {"type": "Available", "status": "False", "message": "Deployment does not have minimum availability."},
            {"type": "Progressing", "status": "True", "message": "ReplicaSet has successfully progressed."},
        ]
        cluster.create(self.deployment.rpartition("/")[0], "checkout", spec=spec, status={"conditions": conditions})

    def _permit(self, listing):
        rules = [
            {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "patch"]},
            {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
            {"apiGroups": [""], "resources": listing, "verbs": ["list"]},
        ]
        path, role = f"/apis/{RBAC}/v1/namespaces/{self.name}", {"apiGroup": RBAC, "kind": "Role", "name": "qadra"}
        self.cluster.create(f"{path}/roles", "qadra", rules=rules)
        self.cluster.create(f"{path}/rolebindings", "qadra", roleRef=role, subjects=[{"kind": "User", "name": "qadra"}])
        as_qadra = {"Authorization": "Bearer token-of-qadra"}
        eventually(lambda: self.cluster.root.get(f"{self.core}/pods", headers=as_qadra).is_success)

    def add_pod(self, name, containers, *, init=None, default=None, labels=LABELS):
        def declared(states):
            return [{"name": name, "image": name} for name in states]

        def statuses(states):
            return [{"name": name, "image": name, **states[name]} for name in sorted(states)]  # as a kubelet sorts them

        self.cluster.create(
            f"{self.core}/pods",
            name,
            labels=labels,
            annotations=default and {"kubectl.kubernetes.io/default-container": default},
            spec={"nodeName": "node", "containers": declared(containers), "initContainers": declared(init or {})},
            status={
                "phase": "Pending" if init else "Running",
                "containerStatuses": statuses(containers),
                "initContainerStatuses": statuses(init or {}),
            },
        )

    def warn(self, pod, reason):
        about = {"kind": "Pod", "namespace": self.name, "name": pod}
        event = {"involvedObject": about, "type": "Warning", "reason": reason, "message": "See the pod"}
        self.cluster.create(f"{self.core}/events", pod, **event)

    def read(self):
        return use("kubernetes_read", self.checkout)


@pytest.fixture
def shop(cluster):
    return Shop(cluster)


def test_a_crash_loop_is_seen_although_its_pod_is_running(shop, cluster):
    shop.add_pod("checkout-a", {"web": READY})
    shop.add_pod("checkout-b", {"web": CRASHING})
    shop.add_pod("trial", {"web": CRASHING}, labels=LABELS | {"track": "trial"})
    shop.warn("checkout-b", "BackOff")
    shop.warn("trial", "Unhealthy")
    read = shop.read()
    worst, _ = read["pods"]
    assert (worst["phase"], worst["ready"], worst["containers"][0]["state"]) == ("Running", False, "CrashLoopBackOff")
    assert read["problems"] == ["Deployment does not have minimum availability."]
    assert read["warnings"] == ["checkout-b: BackOff: See the pod"]
    assert read["log"]["lines"] == ["API_KEY=[redacted] loaded", "the last run of web"]
    assert {"tailLines", "limitBytes"} <= cluster.kubelet.requests[-1].query.keys()


@pytest.mark.parametrize(
    ("default", "containers", "init", "logs"),
    [
        ("web", {"istio-proxy": READY, "web": READY}, None, ["present run of web"]),
        ("web", {"istio-proxy": READY | {"restartCount": 2}, "web": READY}, None, ["present run of web"]),
        ("web", {"istio-proxy": UNREADY, "web": CRASHING}, None, ["last run of web"]),
        ("web", {"istio-proxy": CRASHING, "web": READY}, None, ["present run of web", "last run of istio-proxy"]),
        ("web", {"istio-proxy": INITIALIZING, "web": INITIALIZING}, {"migrate": CRASHING}, ["last run of migrate"]),
        ("gone", {"web": READY, "istio-proxy": READY}, None, ["present run of web"]),
        (None, {"web": READY, "istio-proxy": READY}, None, ["present run of web"]),
        (None, {"web": READY, "istio-proxy": CRASHING}, None, ["last run of istio-proxy"]),
    ],
)
def test_the_default_containers_log_is_read_and_hides_no_failing_one(shop, default, containers, init, logs):
    shop.add_pod("checkout-a", containers, init=init, default=default)
    read = shop.read()
    found = [read[key] for key in ("log", "unready_log") if key in read]
    assert [log["lines"][-1] for log in found] == [f"the {log}" for log in logs]
    assert [log["container"] for log in found] == [log.split()[-1] for log in logs]


def test_a_deployment_has_no_log_until_a_pod_has_started(shop):
    assert shop.read()["log"] is None
    spec = {"containers": [{"name": "web", "image": "web"}]}
    shop.cluster.create(f"{shop.core}/pods", "unscheduled", labels=LABELS, spec=spec)
    read = shop.read()
    assert (read["pods"][0]["phase"], read["log"]) == ("Pending", None)


def test_a_part_that_is_forbidden_leaves_the_rest_of_the_reading(cluster):
    shop = Shop(cluster, listing=["pods"])
    shop.add_pod("checkout-a", {"web": READY})
    read = shop.read()
    assert ("events is forbidden" in read["warnings"]["error"], len(read["pods"])) == (True, 1)


def test_a_cluster_with_an_unknown_certificate_is_refused(shop, cluster):
    untrusted = at(cluster.url, shop.checkout.value, headers={"Authorization": "Bearer token-of-qadra"})
    assert "certificate" in fault("kubernetes_read", untrusted).message


def test_a_connections_test_passes_only_with_an_account(shop, cluster):
    assert tried("kubernetes", shop.checkout).startswith("Kubernetes v1.")
    with pytest.raises(ToolError, match=r"answered 40[13]"):
        tried("kubernetes", at(f"{cluster.url}?ca={cluster.certificate}"))


def test_a_deployment_is_restarted_unless_it_is_paused(shop, cluster):
    def annotations():
        return cluster.root.get(shop.deployment).json()["spec"]["template"]["metadata"].get("annotations")

    cluster.patch(shop.deployment, spec={"paused": True})
    assert "is paused" in fault("restart_deployment", shop.checkout).message
    assert annotations() is None
    cluster.patch(shop.deployment, spec={"paused": False})
    restarted = use("restart_deployment", shop.checkout)
    assert annotations() == {"kubectl.kubernetes.io/restartedAt": restarted["at"]}
