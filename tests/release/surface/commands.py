"""The lines of Qadra's commands, with their actions, flags and positional arguments."""

import argparse
import json

from django.core.management import BaseCommand, get_commands, load_command_class

from tests.release.surface import is_own


def lines():
    of_django = set(BaseCommand().create_parser("qadra", "")._option_string_actions)
    for name, app in get_commands().items():
        if is_own(app):
            yield from _parser(f"command {name}", load_command_class(app, name).create_parser("qadra", name), of_django)


def _parser(command, parser, of_django):
    yield command
    positional = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _parser(f"{command} {name}", inner, of_django)
        elif action.option_strings:
            for flag in set(action.option_strings) - of_django:
                yield from _argument(command, flag, action)
        else:
            positional += 1
            yield from _argument(command, f"argument {positional}", action)
    for group in parser._mutually_exclusive_groups:
        if group.required:
            yield f"{command} requires one flag of a group"


def _argument(command, name, action):
    yield f"{command} {name}: {'switch' if action.nargs == 0 else 'value'}"
    if action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction):
        yield f"{command} {name}: several values"
    yield from (f"{command} {name}: {json.dumps(choice)}" for choice in action.choices or ())
    if action.default and action.default != argparse.SUPPRESS:
        yield f"{command} {name} defaults to {json.dumps(action.default)}"
    if action.required if action.option_strings else action.nargs not in ("?", "*"):
        yield f"{command} requires {name}"
