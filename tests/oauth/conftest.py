import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from django import conf
from django.db import connection as database

from qadra.connections import editing
from qadra.connections.schemas import ConnectionChanges, NewConnection
from qadra.core import members
from qadra.core.actors import Actor
from tests.graphs import line, node
from tests.installation import ROOT
from tests.oauth.servers import Desk
from tests.pages.conftest import visit

CALLBACK = "http://testserver/oauth/callback/default/desk/"


class Caller(subprocess.Popen):
    def __init__(self, connection):
        env = {"DJANGO_SETTINGS_MODULE": "qadra.settings", "QADRA_SECRET_KEY": conf.settings.SECRET_KEY}
        env = os.environ | env | {"QADRA_HTTP_ALLOW": "127.0.0.1"}
        command = [sys.executable, "-m", "tests.oauth.caller", str(database.settings_dict["NAME"]), str(connection.pk)]
        super().__init__(command, env=env, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def call(self, count):
        print(count, file=self.stdin, flush=True)

    def said(self):
        return json.loads(self.stdout.readline())


@pytest.fixture
def desk(settings):
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with Desk() as running:
        yield running


def actor(member):
    return members.actor_for(member.user) if member else Actor.system(members.tenant_named("default"))


def add(member, url, oauth, *, name="desk", kind="http", **values):
    """A member's connection or, with None, the system administrator's."""
    return editing.add(actor(member), NewConnection(name=name, kind=kind, url=url, oauth=oauth, **values), replace=True)


def change(member, **changes):
    return editing.change(actor(member), "desk", ConnectionChanges(**changes))


def begin(browser, connection):
    """Press Connect, and give the URL of the provider's page."""
    return browser.post(f"/oauth/connect/{connection.pk}/").page.select_one("#provider")["href"]


def come_back(browser, url):
    """The words of the page that the provider's redirect leads to."""
    return browser.get(url, follow=True).words


def connect(member, desk, connection):
    browser = visit(member)
    words = come_back(browser, desk.provider.visit(begin(browser, connection)))
    assert f"“{connection}” is connected" in words
    return words


def get(member, path="tickets", **options):
    """What an Http node makes of the connection `desk`: its `result`, or its `error`."""
    execution = member.run(line(node("Http", connection="desk", url=path, **options)))
    error = execution["error"]
    return SimpleNamespace(result=None if error else execution["output"]["n1"], error=error)
