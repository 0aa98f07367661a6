"""The flags of `qadra connection add` that come from the kinds' options."""

from argparse import ArgumentError, ArgumentParser, BooleanOptionalAction
from collections import defaultdict
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from qadra.connections import kinds, options
from qadra.connections.options import Option
from qadra.core.errors import Invalid

_PREFIX = "option:"


def add_to(parser: ArgumentParser) -> None:
    """Add a flag for each option. Kinds whose options have the same name share one."""
    groups: dict[str, Any] = {}
    for flag, users in _by_flag().items():
        title = f"with --kind {' or '.join(users)}"
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        try:
            groups[title].add_argument(flag, dest=_PREFIX + flag, default=None, **_settings(list(users.values())))
        except ArgumentError:
            raise ImproperlyConfigured(f'the kind "{next(iter(users))}" cannot have {flag}, which is taken') from None


def read(kind: kinds.ConnectionKind, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the options that these parsed arguments give to a connection of this kind."""
    chosen = {}
    for flag, users in _by_flag().items():
        given, option = arguments.get(_PREFIX + flag), users.get(kind.name)
        if option and given is not None:
            chosen[option.name] = _value(option, given)
        elif given is not None:
            raise Invalid(f'{flag} is for --kind {" or ".join(users)}, and this connection\'s kind is "{kind.name}"')
        elif option and option.is_required:
            raise Invalid(f"--kind {kind.name} needs {flag}")
    return chosen


def _by_flag() -> dict[str, dict[str, Option]]:
    found: dict[str, dict[str, Option]] = defaultdict(dict)
    for kind in kinds.every().values():
        for option in options.of(kind):
            found[option.flag][kind.name] = option
    return found


def _settings(sharing: list[Option]) -> dict[str, Any]:
    shapes = {option.shape for option in sharing}
    help = " Or: ".join(dict.fromkeys(option.help for option in sharing if option.help)).replace("%", "%%")
    if shapes == {"switch"}:
        is_ever_on = any(option.default is not False for option in sharing)
        return {"action": BooleanOptionalAction if is_ever_on else "store_true", "help": help}
    first = sharing[0]
    metavar = "FILE_OR_URL" if first.shape == "document" else "|".join(map(str, first.choices)) or first.name.upper()
    count = "*" if "switch" in shapes else "+" if "list" in shapes else 1
    return {"action": "extend", "nargs": count, "metavar": metavar, "help": help}


def _value(option: Option, given: bool | list[str]) -> Any:
    if isinstance(given, bool):
        return given
    if option.shape == "switch" and not given:
        return True
    if option.shape == "list":
        return [option.read(each) for each in given]
    if len(given) != 1:
        raise Invalid(f"{option.flag} takes one value")
    return _document(given[0]) if option.shape == "document" else option.read(given[0])


def _document(source: str) -> str:
    if options.is_url(source):
        return source
    try:
        with Path(source).expanduser().open("rb") as file:
            return options.read_document(file, source)
    except OSError as error:
        raise Invalid(f"cannot read {source}: {error.strerror}") from None
