"""Filters for the admin's lists."""

from typing import Any

from django.contrib import admin


class DefaultedListFilter(admin.SimpleListFilter):
    """A filter that applies `default` until another value is chosen, and so does not offer Django's "All"."""

    default: str

    def value(self) -> str:
        return super().value() or self.default

    def choices(self, changelist: Any) -> Any:
        return list(super().choices(changelist))[1:]
