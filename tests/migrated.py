"""Empty databases with their tables made, for the tests that are not about migrating.

Migrating takes seconds, so each kind is migrated once and kept in the user's cache, under a hash of the migrations.
"""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import django
import platformdirs
import psycopg
from django.apps import apps
from filelock import FileLock

from tests import services

CACHE = platformdirs.user_cache_path("qadra") / "tests"
MANAGE = Path(__file__).resolve().parent.parent / "manage.py"


def copy_sqlite(path):
    shutil.copyfile(_cached(sqlite3.sqlite_version, _make_sqlite), path)


def fill_postgres(url):
    """Makes the tables in this database of the shared PostgreSQL."""
    server = services.postgres()
    with psycopg.connect(server.url()) as connection:
        build = connection.execute("SELECT version(), name, default_version FROM pg_available_extensions ORDER BY 2")
        dump = _cached(str(build.fetchall()), _make_dump)
    subprocess.run([server.bin / "pg_restore", "--single-transaction", "--dbname", url, dump], check=True)


def new_postgres():
    """The address of a new database of the shared PostgreSQL."""
    return services.postgres().new_database(like=_template())


@cache
def _template():
    fill_postgres(url := services.postgres().new_database())
    return url


def _cached(build, make):
    digest = hashlib.sha256(f"{build} {django.__version__}".encode())
    for app in apps.get_app_configs():
        for migration in sorted(Path(app.path).glob("migrations/*.py")):
            digest.update(migration.name.encode() + migration.read_bytes())
    path = CACHE / digest.hexdigest()
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as home:
                make(Path(home)).replace(path)
    return path


def _make_sqlite(home):
    _migrate(home, "")
    with closing(sqlite3.connect(home / "qadra.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return home / "qadra.sqlite3"


def _make_dump(home):
    server = services.postgres()
    _migrate(home, url := server.new_database())
    subprocess.run([server.bin / "pg_dump", "--format=custom", "--file", home / "dump", url], check=True)
    return home / "dump"


def _migrate(home, url):
    env = os.environ | {"QADRA_HOME": str(home), "DATABASE_URL": url, "DJANGO_SETTINGS_MODULE": "qadra.settings"}
    subprocess.run([sys.executable, MANAGE, "migrate", "--skip-checks", "--verbosity=0"], env=env, check=True)
