"""One word has one meaning."""

from collections import defaultdict
from enum import Enum

from django.urls import get_resolver
from pydantic import BaseModel

from flows.graph.spec import Config
from flows.public import Field

APPS = ("qadra.", "flows.", "knowledge.", "approvals.", "agents.")


def descendants(base):
    for kind in base.__subclasses__():
        yield kind
        yield from descendants(kind)


def test_no_two_classes_that_can_appear_in_the_openapi_schema_share_a_name():
    """The schema names a component by its class, and would silently let one stand for the other."""
    assert get_resolver().url_patterns  # which imports every view
    modules = defaultdict(set)
    for kind in {*descendants(BaseModel), *descendants(Enum)}:
        if kind.__module__.startswith(APPS) and not issubclass(kind, Config):
            modules[kind.__qualname__].add(kind.__module__)
    assert modules["Field"] == {Field.__module__}
    assert {name: found for name, found in modules.items() if len(found) > 1} == {}
