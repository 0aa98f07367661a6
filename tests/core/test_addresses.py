import pytest

from qadra.connections.addresses import is_public


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ],
)
def test_an_address_of_a_private_range_is_not_public(address):
    assert not is_public(address)


def test_an_ordinary_address_is_public():
    assert is_public("93.184.216.34")
