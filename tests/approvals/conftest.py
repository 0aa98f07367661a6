from tests.tools.conftest import docker, register  # noqa: F401
