"""A stand-in for a kubelet, as no container can run in CI. A real API server fetches containers' logs from it."""

import ssl

from tests.standins.base import Reply, StandIn


class Kubelet(StandIn):
    def __init__(self, certificate, key):
        super().__init__()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def respond(self, request):
        container = request.path.rpartition("/")[2]  # of /containerLogs/NAMESPACE/POD/CONTAINER
        run = "last" if "previous" in request.query else "present"
        return Reply(f"API_KEY=abc123 loaded\nthe {run} run of {container}\n".encode())
