import os
from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User
from django.core.management import CommandError

from qadra.core import members
from qadra.core.errors import Invalid


class Command(createsuperuser.Command):
    """Django's command, which by itself does not validate a password that comes from the environment."""

    def handle(self, *args: Any, **options: Any) -> None:
        if not options["interactive"] and (password := os.environ.get("DJANGO_SUPERUSER_PASSWORD")) is not None:
            names = ("username", "email")
            user = User(**{name: options[name] or os.environ.get(f"DJANGO_SUPERUSER_{name.upper()}") for name in names})
            try:
                members.require_strong_password(user, password)
            except Invalid as error:
                raise CommandError(f"DJANGO_SUPERUSER_PASSWORD: {error.message}") from None
        super().handle(*args, **options)
