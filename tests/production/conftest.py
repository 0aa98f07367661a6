import pytest

from qadra.core import allowances
from tests.pages.conftest import root  # noqa: F401


@pytest.fixture(autouse=True)
def _fresh_allowances():
    allowances.forget()
    yield
    allowances.forget()
