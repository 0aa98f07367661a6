"""A tool as the policy runs it once it has allowed the call: with its time limit and redaction, and no database."""

import json

import pytest

from agents.tools import policy, registry
from agents.tools.contract import Call, Target
from qadra.connections import kinds
from qadra.connections.client import ConnectionClient
from qadra.core import encryption, eventloop
from qadra.core.errors import QadraError
from qadra.core.models import Connection
from qadra.core.schemas import parse


def at(url, value="", *, name="shop", headers=None, tables=()):
    """A target behind a connection that is never saved."""
    secret = encryption.encrypt(json.dumps({"url": url, "headers": headers or {}}))
    return Target(name=name, value=value, connection=Connection(name=name, secret=secret, tables=list(tables)))


def tried(kind, target):
    """What the test of this kind of connection says of a target's."""
    return eventloop.submit(kinds.named(kind).test(ConnectionClient(target.connection))).result()


def start(name, target=None, **arguments):
    tool = registry.shared()[name]
    call = Call(caller=None, target=target or Target(name=""), arguments=parse(tool.arguments, arguments))
    return eventloop.submit(policy._run(tool, call, is_once_only=tool.risky))


def use(name, target=None, **arguments):
    return start(name, target, **arguments).result()


def fault(name, target, *, status=502, **arguments):
    with pytest.raises(QadraError) as raised:
        use(name, target, **arguments)
    assert raised.value.status == status
    return raised.value
