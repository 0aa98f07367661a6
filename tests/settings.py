"""Qadra's own settings, on a throwaway home.

QADRA_TEST_DATABASE=postgres puts them on a throwaway PostgreSQL, and `pgbouncer` puts a PgBouncer before that.
"""

import atexit
import os
import shutil
import tempfile

from tests import services

_OF_THE_DEVELOPER = ("QADRA_", "DATABASE_", "REDIS_URL", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "EXA_", "SEARXNG_")
for _name in list(os.environ):
    if _name.startswith(_OF_THE_DEVELOPER) and not _name.startswith("QADRA_TEST_"):
        del os.environ[_name]
os.environ["QADRA_ENV_FILE"] = os.devnull
os.environ["QADRA_HOME"] = tempfile.mkdtemp(prefix="qadra-test-")
atexit.register(shutil.rmtree, os.environ["QADRA_HOME"], ignore_errors=True)
if os.environ.get("QADRA_TEST_DATABASE") == "postgres":
    os.environ["DATABASE_URL"] = services.postgres().new_database()
elif os.environ.get("QADRA_TEST_DATABASE") == "pgbouncer":
    os.environ["DATABASE_URL"] = services.pgbouncer().before(services.postgres().new_database())

from qadra.settings import *  # noqa: E402, F403
from qadra.settings import DATABASES  # noqa: E402

if "DATABASE_URL" not in os.environ:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
WHITENOISE_AUTOREFRESH = True  # or each new test client lists every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
