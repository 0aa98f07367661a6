"""A throwaway Kubernetes API server on etcd. It has no controllers, so a test writes each pod and its status."""

import signal
import ssl
import subprocess
from contextlib import suppress

import httpx

from tests.services import Server, free_port, program


class Etcd(Server):
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.program = program("etcd")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        clients = [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        return [self.program, *clients, f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--unsafe-no-fsync"]


class ApiServer(Server):
    """It knows the tokens `token-of-root`, and `token-of-qadra`, which has no permissions to begin with."""

    stop_signal = signal.SIGKILL

    def __init__(self, etcd):
        self.program, self.etcd = program("kube-apiserver"), etcd
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = self.folder / "server.crt", self.folder / "server.key"
        certify = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubernetes"]
        certify += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", self.certificate, "-keyout", self.key]
        subprocess.run(certify, check=True, capture_output=True)
        (self.folder / "tokens.csv").write_text("token-of-root,root,0,system:masters\ntoken-of-qadra,qadra,1\n")
        self.root = httpx.Client(
            base_url=self.url,
            headers={"Authorization": "Bearer token-of-root"},
            verify=ssl.create_default_context(cafile=self.certificate),
            trust_env=False,
            timeout=30,
        )

    def command(self):
        options = {
            "etcd-servers": self.etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",  # it refuses a loopback address
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.key,
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": self.key,
            "service-account-signing-key-file": self.key,
            "service-cluster-ip-range": "10.0.0.0/24",
            "kubelet-preferred-address-types": "InternalIP",
            "disable-admission-plugins": "ServiceAccount",  # no controller makes a namespace's account
        }
        return [self.program, *(f"--{name}={value}" for name, value in options.items())]

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.root.get("/readyz").is_success

    def create(self, path, name, *, status=None, labels=None, annotations=None, **fields):
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        reply = self.root.post(path, json={"metadata": metadata, **fields})
        assert reply.is_success, reply.text
        if status:
            self.patch(f"{path}/{name}/status", status=status)

    def patch(self, path, **fields):
        reply = self.root.patch(path, json=fields, headers={"Content-Type": "application/merge-patch+json"})
        assert reply.is_success, reply.text
