"""A stand-in for a Docker engine, after the Engine API's reference. It has the containers `checkout` and `console`."""

import hashlib
import re
import socket
import threading
from socketserver import TCPServer

from tests.standins.base import Reply, StandIn

LOG = [(1, b"listening\nconnecting with pass"), (1, b"word=hunter2-of-checkout\n"), (2, b"pool exhausted\n")]


def id_of(name):
    return hashlib.sha256(name.encode()).hexdigest()


class Docker(StandIn):
    """A restart is counted as it arrives, and is answered once `gate` is set: with `fault`, if there is one."""

    def __init__(self):
        super().__init__()
        self.restarted, self.fault, self.gate = [], None, threading.Event()
        self.gate.set()

    def __exit__(self, *exception):
        self.gate.set()
        super().__exit__(*exception)

    def respond(self, request):
        if request.path == "/version":
            return Reply({"Version": "27.3.1", "ApiVersion": "1.47"})
        given, action = re.fullmatch(r"/containers/([^/]+)/(\w+)", request.path).groups()
        name = next((name for name in ("checkout", "console") if given == name or id_of(name).startswith(given)), None)
        if name is None:
            return Reply({"message": f"No such container: {given}"}, 404)
        match request.method, action:
            case "GET", "json":
                return Reply(_details(name))
            case "GET", "stats":
                return Reply(_STATS) if request.query.get("stream") == ["false"] else Reply(b"{}\n{}\n")
            case "GET", "logs":
                framed = [bytes([stream, 0, 0, 0]) + len(chunk).to_bytes(4) + chunk for stream, chunk in LOG]
                return Reply(b"".join([chunk for _, chunk in LOG] if name == "console" else framed))
            case "POST", "restart":
                self.restarted.append(name)
                self.gate.wait(100)
                return self.fault or Reply(status=204)
        return Reply({"message": "page not found"}, 404)


class DockerOnASocket(Docker):
    address_family = socket.AF_UNIX

    def __init__(self, path):
        self.path, self.server_port = str(path), 0
        super().__init__()
        self.url = f"unix://{path}"

    def server_bind(self):
        self.server_address = self.path
        TCPServer.server_bind(self)


def _details(name):
    return {
        "Id": id_of(name),
        "Name": f"/{name}",
        "RestartCount": 2,
        "State": {"Status": "running", "Running": True, "OOMKilled": False, "Health": {"Status": "unhealthy"}},
        "Config": {"Image": f"shop/{name}:2.4.0", "Tty": name == "console", "Env": ["SALT=from-the-environment"]},
    }


_STATS = {
    "cpu_stats": {"cpu_usage": {"total_usage": 300}, "system_cpu_usage": 2000, "online_cpus": 4},
    "precpu_stats": {"cpu_usage": {"total_usage": 100}, "system_cpu_usage": 1000},
    "memory_stats": {"usage": 300 * 2**20, "limit": 512 * 2**20, "stats": {"inactive_file": 100 * 2**20}},
}
