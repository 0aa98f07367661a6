"""The lines of the names that a deployment holds on to: modules, app labels, tables, and Celery's tasks and queue."""

import inspect
from importlib import import_module

from django.apps import apps
from django.db import connection

from tests.release.surface import is_own, python


def lines():
    for module, attribute in (("qadra.settings", "DATABASES"), ("qadra.asgi", "application"), ("qadra.celery", "app")):
        if hasattr(import_module(module), attribute):
            yield f"module {module} has {attribute}"
    yield from (f"app {app.label}" for app in apps.get_app_configs() if is_own(app.name))
    with connection.cursor() as cursor:
        for _, table, kind, *_ in cursor.execute("PRAGMA main.table_list").fetchall():
            if kind != "shadow" and not table.startswith("sqlite_"):
                yield f"table {table}"
    celery = import_module("qadra.celery").app
    celery.loader.import_default_modules()
    yield f"celery queue {celery.conf.task_default_queue}"
    for name, task in celery.tasks.items():
        if not name.startswith("celery."):
            yield f"celery task {name}"
            yield from python.parameters(f"celery task {name}", inspect.signature(task.run, eval_str=True))
