import pytest


@pytest.fixture(autouse=True)
def _quick(settings):
    settings.QADRA_EMBEDDING_MODEL, settings.QADRA_URL = "off", "https://qadra.example"
