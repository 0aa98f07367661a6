import pytest

from qadra.core import rates
from tests.pages.conftest import root  # noqa: F401


@pytest.fixture(autouse=True)
def _fresh_allowances():
    rates.forget()
    yield
    rates.forget()
