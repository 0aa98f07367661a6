"""The outside services that the stored data uses, while it is recorded and again while it is tested."""

import errno
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from tests.services import eventually
from tests.standins.docker import Docker
from tests.standins.model import ModelServer
from tests.standins.search import Embeddings
from tests.standins.service import Service

# A stored URL is encrypted, and an approval is bound to it, so these ports cannot change. They lie below the range
# from which the operating system hands out free ones. Each database has its own, so that both can be tested at once.
PORTS = {"sqlite": (24711, 24712), "postgresql": (24713, 24714)}


@contextmanager
def running(database_name):
    """Starts the stand-ins, and gives them with the `env` that leads an installation to them."""
    service_port, docker_port = PORTS[database_name]
    with ExitStack() as stack:
        service = stack.enter_context(_on_port(Service, service_port))
        docker = stack.enter_context(_on_port(Docker, docker_port))
        model, embeddings = stack.enter_context(ModelServer()), stack.enter_context(Embeddings())
        env = model.env | {"QADRA_EMBEDDING_MODEL": "openai:words", "QADRA_EMBEDDING_BASE_URL": f"{embeddings.url}/v1"}
        env["QADRA_URL"] = "http://qadra.example"  # Replies hold links, which must not name the port of one test.
        yield SimpleNamespace(service=service, docker=docker, model=model, embeddings=embeddings, env=env)


def _on_port(kind, port):
    """Makes a stand-in on this port, waiting its turn if another test process has the port."""

    class OnPort(kind):
        def server_bind(self):
            self.server_address = ("127.0.0.1", port)
            super().server_bind()

    def attempt():
        try:
            return OnPort()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise

    return eventually(attempt, 150, f"port {port} to be free")
