import pytest

from tests.standins.search import Embeddings


@pytest.fixture
def embeddings(settings):
    """A server in place of the local model."""
    with Embeddings() as running:
        settings.QADRA_EMBEDDING_MODEL, settings.QADRA_EMBEDDING_BASE_URL = "openai:words", f"{running.url}/v1"
        yield running


@pytest.fixture
def finance(member):
    return member("fay", "operator", "finance")
