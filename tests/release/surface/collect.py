"""Prints the lines of everything but the settings, from an installation that it sets up in QADRA_HOME."""

import importlib.metadata
import io
import os
from unittest.mock import patch

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.test import Client


def lines():
    os.environ |= {"DJANGO_SETTINGS_MODULE": "qadra.settings", "QADRA_ALLOWED_HOSTS": "testserver"}
    os.environ["QADRA_LOG_LEVEL"] = "error"
    with patch.object(importlib.metadata, "entry_points", wraps=importlib.metadata.entry_points) as entry_points:
        django.setup()
        from tests.release.surface import catalogs, commands, python, routes, wiring  # These need Django set up.

        yield from python.lines()  # This comes first, as making the OpenAPI schema sets attributes on classes.
        client = _superuser()
        yield from routes.lines(client)
        yield from catalogs.lines(client)
        yield from commands.lines()
        yield from wiring.lines()
    groups = {call.kwargs.get("group", "") for call in entry_points.call_args_list}
    yield from (f"entry-point-group {group}" for group in groups if group.startswith("qadra"))


def _superuser():
    call_command("user", "add", "ada", "--role", "admin", "--superuser", stdout=io.StringIO())
    call_command("token", "create", "ada", stdout=(token := io.StringIO()))
    client = Client(headers={"Authorization": f"Bearer {token.getvalue().strip()}"})
    client.force_login(get_user_model().objects.get(username="ada"))
    return client


if __name__ == "__main__":
    print(*lines(), sep="\n")
