"""The lines of the `public` modules and of the errors: their names, signatures, attributes and methods."""

import dis
import inspect
import json
import re
import types
import typing
from functools import cached_property
from importlib import import_module

from pydantic import BaseModel

from tests.release.surface import is_own

MODULES = ("flows.public", "knowledge.public", "agents.public", "approvals.public")
ERRORS = "qadra.core.errors"
# These give objects of private classes that an extension must use. Their attributes are listed under the same path.
FOLLOWED = ("flows.public.Step.run", "flows.public.Step.run.actor()", "agents.public.Call.caller")
# Only Qadra makes these, so their constructors are no promise.
HANDED_OVER = ("Step", "Call", "Fact", "Found", "Hit", "Reply")
# Of these, only the members that the manual names are public.
PARTLY_PUBLIC = {
    "ConnectionClient": "connection name url options send scrub checked_addresses tls_context",
    "ConnectionKind": "name label example_url schemes options takes_oauth test",
    "ConnectionTargets": "kind",
    "Reply": "status headers content_type body text retry_at",
    "Request": "url method headers query body follows_redirects encoding",
}
# The checks of a flow ask these of Qadra's own nodes, templates and fields. The manual names none of them.
FOR_THE_CHECKS = {
    *("has_first_round", "inner_input_keys", "inner_input_warnings", "keys_by_handle", "local_names", "option_naming"),
    *("template_uses", "writes_any_key", "needs", "proven_keys", "words", "is_always_set", "optional_handles"),
}


def _exported():
    for module in map(import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
    for name, value in vars(import_module(ERRORS)).items():
        if isinstance(value, type) and issubclass(value, Exception) and not name.startswith("_"):
            yield f"{ERRORS}.{name}", value


EXPORTED = dict(_exported())
PUBLIC_NAMES = {value: path.rpartition(".")[2] for path, value in EXPORTED.items() if isinstance(value, type)}
IMPORTED_LAZILY = {name: EXPORTED[f"flows.public.{name}"] for name in ("Request", "Reply")}
_OF_PYDANTIC = {"model_config", "model_post_init"}


def lines():
    for path, value in EXPORTED.items():
        found = (_class if isinstance(value, type) else _function)(path, value)
        yield from (f"python {line}" for line in found if _is_offered(path, line))


def _is_offered(path, line):
    member = re.match(r"[.(](\w+)", line.removeprefix(path))
    if member and path.startswith("flows.") and member[1] in FOR_THE_CHECKS:
        return False
    offered = PARTLY_PUBLIC.get(path.rpartition(".")[2])
    return not (offered and member) or member[1] in offered.split()


def parameters(owner, signature):
    """Gives the lines of a signature's parameters, such that a new optional one changes none of them."""
    listed = [each for each in signature.parameters.values() if each.name != "self"]
    for position, parameter in enumerate(listed, 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        name = f"{owner}({parameter.name})"
        yield from _typed(name, parameter.annotation)
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} is argument {position}"
        if parameter.default is parameter.empty:
            yield f"{owner} requires {parameter.name}"
        elif isinstance(parameter.default, str | int | float):
            yield f"{name} defaults to {json.dumps(parameter.default)}"


def _function(path, function):
    signature = inspect.signature(function, eval_str=True, locals=IMPORTED_LAZILY)
    yield f"{path}: {'coroutine function' if inspect.iscoroutinefunction(function) else 'function'}"
    yield from parameters(path, signature)
    yield from _value(f"{path}()", signature.return_annotation)


def _class(path, cls):
    yield f"{path}: class"
    for base in cls.__mro__[1:]:
        if base in PUBLIC_NAMES or base in (Exception, BaseModel):
            yield f"{path} extends {_spelling(base)}"
    if issubclass(cls, Exception):
        yield from (f"{path}.{name} is {json.dumps(getattr(cls, name))}" for name in ("code", "status"))
    if PUBLIC_NAMES[cls] not in HANDED_OVER:
        if issubclass(cls, BaseModel):
            yield from (f"{path} requires {name}" for name, field in cls.model_fields.items() if field.is_required())
        else:
            yield from parameters(path, inspect.signature(cls, eval_str=True))
    yield from _members(path, cls)


def _members(path, cls):
    """Gives the lines of the public members that Qadra's own classes define, leaving out those of a library's base."""
    members, annotations = {}, {}
    for base in reversed(cls.__mro__):
        if is_own(base.__module__):
            members |= vars(base)
            annotations |= _set_by_init(base) | inspect.get_annotations(base, eval_str=True)
    for name in filter(lambda name: _is_offered(path, f"{path}.{name}"), {*members, *annotations} - _OF_PYDANTIC):
        if name.startswith("_") and name not in ("__enter__", "__exit__"):
            continue
        member, where = members.get(name), f"{path}.{name}"
        if name in annotations:
            yield from _value(where, annotations[name])
        elif isinstance(member, property | cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            yield from _value(where, inspect.signature(getter, eval_str=True).return_annotation)
        elif isinstance(member, classmethod | staticmethod) and cls not in PUBLIC_NAMES:
            continue  # An extension is handed such an object, and never makes one.
        elif inspect.isroutine(member):
            yield from _function(where, getattr(cls, name))
        else:
            yield from _typed(where, type(member))


def _set_by_init(cls):
    """Gives the attributes that `__init__` sets, each with the type of its parameter of the same name."""
    if not inspect.isfunction(init := vars(cls).get("__init__")):
        return {}
    given = inspect.get_annotations(init, eval_str=True)
    names = [each.argval for each in dis.get_instructions(init) if each.opname == "STORE_ATTR"]
    return {name: given.get(name, typing.Any) for name in names if name not in vars(cls)}


def _value(path, annotation):
    yield from _typed(path, annotation)
    if path in FOLLOWED:
        yield from _members(path, annotation)


def _typed(name, annotation):
    return [f"{name}: {spelling}" for spelling in _alternatives(annotation)]


def _alternatives(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Annotated, typing.ClassVar):
        return _alternatives(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return {spelling for argument in arguments for spelling in _alternatives(argument)}
    if origin is typing.Literal:
        return {json.dumps(argument) for argument in arguments}
    if origin is None:
        return {_spelling(annotation)}
    if len(arguments) == 1:  # Each alternative has its own line, so that `Awaitable[A | B]` may gain a C.
        return {f"{origin.__name__}[{spelling}]" for spelling in _alternatives(arguments[0])}
    return {f"{origin.__name__}[{', '.join(map(_joined, arguments))}]"}


def _joined(argument):
    if isinstance(argument, list):  # These are the parameters of a Callable.
        return f"[{', '.join(map(_joined, argument))}]"
    return " | ".join(sorted(_alternatives(argument)))


def _spelling(annotation):
    """Names a plain type. A private class of Qadra's is an `object`, since it may be renamed."""
    if annotation in PUBLIC_NAMES:
        return PUBLIC_NAMES[annotation]
    if isinstance(annotation, str):  # This is a name within a Callable, which nothing evaluates.
        return annotation
    if annotation in (None, types.NoneType, ...):
        return "..." if annotation is ... else "None"
    if annotation is inspect.Parameter.empty:
        return "Any"
    return "object" if is_own(annotation.__module__) else annotation.__name__
