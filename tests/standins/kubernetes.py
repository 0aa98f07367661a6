"""A stand-in for a Kubernetes API server, after its reference. It has the deployment `shop/checkout`."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.standins.base import Reply, StandIn

TOKEN = "token-of-the-service-account"


class Kubernetes(StandIn):
    """It speaks TLS under its own certificate, which it writes to the file `authority`."""

    def __init__(self, folder):
        super().__init__()
        self.patches, self.paused, self.forbidden = [], False, set()
        self.authority, self.url = folder / "ca.crt", self.url.replace("http", "https")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*_certify(self.authority, folder / "server.key"))
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def respond(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return _status(401, "Unauthorized")
        if (resource := request.path.rpartition("/")[2]) in self.forbidden:
            return _status(403, f"{resource} is forbidden")
        match request.method, request.path.strip("/").split("/"):
            case "GET", ["apis", "apps", "v1", "namespaces", "shop", "deployments", "checkout"]:
                return Reply(self._deployment())
            case "PATCH", ["apis", "apps", "v1", "namespaces", "shop", "deployments", "checkout"]:
                if request.headers["Content-Type"] != "application/strategic-merge-patch+json":
                    return _status(415, "the body of the request was in an unknown format")
                self.patches.append(request.json())
                return Reply(self._deployment())
            case "GET", ["api", "v1", "namespaces", "shop", "pods"]:
                is_selected = request.query["labelSelector"] == ["app=checkout,track in (stable,canary)"]
                return Reply({"items": _PODS if is_selected else []})
            case "GET", ["api", "v1", "namespaces", "shop", "events"]:
                return Reply({"items": [_event("checkout-b", "BackOff"), _event("catalogue-a", "Unhealthy")]})
            case "GET", ["api", "v1", "namespaces", "shop", "pods", _, "log"]:
                return Reply(
                    b"API_KEY=abc123 loaded\nout of memory\n" if "previous" in request.query else b"starting\n"
                )
        return _status(404, "the server could not find the requested resource")

    def _deployment(self):
        track = {"key": "track", "operator": "In", "values": ["stable", "canary"]}
        selector = {"matchLabels": {"app": "checkout"}, "matchExpressions": [track]}
        conditions = [
            {"type": "Available", "status": "False", "message": "Deployment does not have minimum availability."},
            {"type": "Progressing", "status": "True", "message": "ReplicaSet has successfully progressed."},
        ]
        return {
            "spec": {"replicas": 2, "paused": self.paused, "selector": selector},
            "status": {"readyReplicas": 1, "updatedReplicas": 2, "conditions": conditions},
        }


def _pod(name, **container):
    return {
        "metadata": {"name": name},
        "status": {"phase": "Running", "containerStatuses": [{"name": "app", **container}]},
    }


_PODS = [
    _pod("checkout-a", ready=True, restartCount=0, state={"running": {}}),
    _pod(
        "checkout-b",
        ready=False,
        restartCount=7,
        state={"waiting": {"reason": "CrashLoopBackOff"}},
        lastState={"terminated": {"reason": "OOMKilled", "exitCode": 137}},
    ),
]


def _event(pod, reason):
    return {
        "involvedObject": {"kind": "Pod", "name": pod},
        "reason": reason,
        "message": "See the pod",
        "type": "Warning",
    }


def _status(code, message):
    return Reply({"kind": "Status", "status": "Failure", "message": message, "code": code}, code)


def _certify(certificate_path, key_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "kubernetes")])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
    pem = serialization.Encoding.PEM
    certificate_path.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return certificate_path, key_path
