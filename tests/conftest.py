import gc
import os
import sys
from dataclasses import replace

import pytest
from django.db import connection, transaction

from flows.engine.worker import Worker
from qadra.core import members, tokens
from tests import migrated, services
from tests.api import Api
from tests.installation import Installation
from tests.standins.model import ModelServer
from tests.standins.service import Service


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "transactional_db" in item.fixturenames:
            item.add_marker("database")
    gc.freeze()  # or every full collection walks all that has been imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that needs a missing program is skipped. With QADRA_TEST_STRICT, as in CI, any skip is a failure."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(services.Missing):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], str(call.excinfo.value))
    if report.skipped and os.environ.get("QADRA_TEST_STRICT"):
        report.outcome, report.longrepr = "failed", f"nothing may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def django_db_setup():
    """In place of pytest-django's, which migrates. The settings name a throwaway database, which this fills."""
    if connection.vendor == "sqlite":
        migrated.copy_sqlite(connection.settings_dict["NAME"])
    else:
        migrated.fill_postgres(services.postgres().url(connection.settings_dict["NAME"]))


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """In place of pytest-django's, whose TRUNCATE and new permissions take longer than most tests do."""
    with django_db_blocker.unblock():
        yield
        tables = set(connection.introspection.django_table_names()) - {"django_content_type", "auth_permission"}
        with transaction.atomic(), connection.cursor() as cursor:
            for table in sorted(tables):
                cursor.execute(f"DELETE FROM {table}")
        connection.close()


@pytest.fixture
def worker(transactional_db):
    with Worker() as running:
        yield running


@pytest.fixture
def member(worker):
    """Makes a member with these roles, and gives their client. Its `user` is the Django user."""

    def make(name, *roles, tenant="default"):
        membership = members.add(members.tenant_named(tenant, create=True), name, roles)
        api = Api(tokens.create(membership)[1])
        api.user, api.tenant = membership.user, membership.tenant
        return api

    return make


@pytest.fixture
def operator(member):
    return member("olive", "operator")


@pytest.fixture
def user(member):
    return member("uma", "user")


@pytest.fixture
def approver(member):
    return member("april", "approver")


@pytest.fixture
def admin(member):
    return member("ada", "admin")


@pytest.fixture
def outsider(member):
    """An admin of another tenant."""
    return member("otto", "admin", tenant="elsewhere")


@pytest.fixture
def rails(settings):
    def lower(**limits):
        settings.QADRA_RAILS = replace(settings.QADRA_RAILS, **limits)

    return lower


@pytest.fixture
def service(settings):
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with Service() as running:
        yield running


@pytest.fixture
def model(settings, monkeypatch):
    _forget_model_clients()  # an earlier test's worker may have loaded one after its `model` had ended
    with ModelServer() as running:
        settings.QADRA_MODEL = running.env["QADRA_MODEL"]
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running
    _forget_model_clients()


def _forget_model_clients():
    """Each holds the address of a stand-in that has stopped."""
    if "qadra.llm.clients" in sys.modules:
        from qadra.llm import clients  # which waits, if another thread is still importing it

        clients.loaded.clear()


@pytest.fixture
def embedded(tmp_path):
    """Real processes on SQLite. Nothing runs yet."""
    with Installation.embedded(tmp_path) as installation:
        yield installation


@pytest.fixture
def redis():
    server = services.Redis().start()
    yield server
    server.remove()


@pytest.fixture
def servers(tmp_path, redis):
    """Real processes on PostgreSQL and Redis. Nothing of Qadra's runs yet."""
    with Installation.on_postgres(tmp_path, REDIS_URL=redis.url()) as installation:
        yield installation
