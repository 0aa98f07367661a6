import pytest


@pytest.fixture(autouse=True)
def _quick(settings):
    settings.QADRA_EMBEDDING_MODEL, settings.QADRA_URL = "off", "https://qadra.example"
    settings.WHITENOISE_AUTOREFRESH = True  # or each new client lists every static file
