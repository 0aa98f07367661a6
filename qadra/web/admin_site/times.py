"""The admin's times. Django would write them in UTC and in a format of its own, so they go through `moment`."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.contrib.admin.helpers import AdminForm
from django.contrib.admin.views.main import ChangeList
from django.db import models

from qadra.web.templatetags.frame import moment


def show_in_list(changelist: ChangeList) -> None:
    shown = _displays(changelist.model, changelist.list_display)
    changelist.list_display = _replaced(changelist.list_display, shown)
    changelist.list_display_links = changelist.list_display_links and _replaced(changelist.list_display_links, shown)
    changelist.sortable_by = changelist.sortable_by and _replaced(changelist.sortable_by, shown)


def show_in_form(model: type[models.Model], form: AdminForm) -> None:
    shown = _displays(model, form.readonly_fields)
    form.readonly_fields = _replaced(form.readonly_fields, shown)
    form.fieldsets = [(name, {**part, "fields": _replaced(part["fields"], shown)}) for name, part in form.fieldsets]


def _displays(model: type[models.Model], names: Iterable[Any]) -> dict[str, Any]:
    """Return a function to show in the place of each of these names that is a column of times."""
    times = {field.name: field for field in model._meta.fields if isinstance(field, models.DateTimeField)}
    return {name: _display(times[name]) for name in names if name in times}


def _display(field: models.DateTimeField) -> Any:
    @admin.display(description=field.verbose_name, ordering=field.name)
    def show(row: models.Model) -> str:
        return moment(getattr(row, field.name)) or "-"

    show.__name__ = field.name  # Django makes the cell's class from it
    return show


def _replaced(names: Iterable[Any], shown: dict[str, Any]) -> Any:
    """Return the names with their replacements. A form may hold a row of several names in the place of one."""
    return [_replaced(name, shown) if isinstance(name, list | tuple) else shown.get(name, name) for name in names]
