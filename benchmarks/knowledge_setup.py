"""A throwaway installation in this process, for the knowledge benchmarks."""

import atexit
import os
import shutil
import tempfile

import django

from tests import services


def install(*, postgres):
    """Returns the system actor. PostgreSQL is the first on PATH, with its default settings."""
    os.environ["QADRA_HOME"] = tempfile.mkdtemp(prefix="qadra-bench-")
    atexit.register(shutil.rmtree, os.environ["QADRA_HOME"], ignore_errors=True)
    os.environ["DATABASE_URL"] = services.postgres().new_database() if postgres else ""
    return join()


def join():
    """The installation that the environment names."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
    django.setup()
    from qadra.core import db, members
    from qadra.core.actors import Actor

    db.prepare(upgrade=True)
    return Actor.system(members.tenant_named("default"))


def store():
    from django.db import connection

    from knowledge.index import hnsw

    return connection.display_name + (" with pgvector" if hnsw.is_installed() else ", exact scan")


def load():
    return f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
