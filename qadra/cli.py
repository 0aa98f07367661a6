"""The `qadra` command: Django's management utility, pointed at Qadra's settings."""

import codecs
import gc
import io
import json
import logging
import os
import sys
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    _escape_what_cannot_be_written()
    if sys.argv[1:] in (["--version"], ["version"]):
        print(version("qadra"))
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "qadra.settings")
    try:
        settings.INSTALLED_APPS  # noqa: B018 - Django would report a bad setting as an unknown command
    except ImproperlyConfigured as error:
        print(f"qadra: {error}", file=sys.stderr)
        sys.exit(2)
    if sys.argv[1:2] not in (["serve"], ["worker"]) and "QADRA_LOG_LEVEL" not in os.environ:
        logging.disable(logging.INFO)  # other commands say what they do themselves
    _load_apps()
    execute_from_command_line(["qadra", *sys.argv[1:]])


def _load_apps() -> None:
    """Set Django up without the garbage collector, which would walk again and again what lasts anyway."""
    gc.disable()
    django.setup()
    gc.freeze()
    gc.enable()


def _escape_what_cannot_be_written() -> None:
    """Write a character that the output's encoding lacks as its JSON escape, so that printed JSON keeps its value."""

    def escape(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        return json.dumps(error.object[error.start : error.end])[1:-1], error.end

    codecs.register_error("jsonescape", escape)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="jsonescape")
