import json
import re
import subprocess
import sys
from dataclasses import fields

import pytest
from django.core.management import call_command

from flows.graph.rails import Rails
from qadra import connections
from qadra.core import encryption
from qadra.core.errors import QadraError
from tests.graphs import line
from tests.installation import ROOT, Installation

KEY = "8f14e45fceea167a5a36dedd4bea2543c9f0f895fb98ab91"
PRODUCTION = {"QADRA_ENV": "production", "QADRA_SECRET_KEY": KEY, "DATABASE_URL": "postgresql://qadra@127.0.0.1/qadra"}


def read(folder, expression, **env):
    """What an expression over the settings gives in a new process. It connects to nothing."""
    code = f"import json, os; from qadra.settings import *; print(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", code], env=Installation(folder, **env).env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_production_lists_every_problem_at_once(tmp_path):
    unsafe = {"QADRA_DEBUG": "true", "QADRA_ALLOWED_HOSTS": "*", "QADRA_CONCURRENCY": "many", "QADRA_RATE_LIMIT": "9"}
    unsafe |= {"QADRA_METRICS_TOKEN": "metrics", "QADRA_URL": "http://qadra.acme.test"}
    said = Installation(tmp_path, QADRA_ENV="production", **unsafe).run("serve", expect=2).stderr
    assert [name for name in (*unsafe, "QADRA_SECRET_KEY", "DATABASE_URL") if name not in said] == []


def test_a_weak_key_and_mistyped_values_are_named(tmp_path):
    faults = {"QADRA_SECRET_KEY": "hunter22" * 8, "QADRA_DEBUG": "flase", "EXA_API_KEY_FILE": "/no/such/file"}
    faults["DATABASE_URL"] = "postgresql://me:hunter22/x@127.0.0.1:port/name"
    faults["QADRA_HTTP_PROXY"] = "me:hunter22@127.0.0.1:3128"
    said = Installation(tmp_path, **PRODUCTION | faults).run("serve", expect=2).stderr
    assert [name for name in faults if name not in said] == []
    assert "hunter22" not in said


def test_production_has_secure_cookies_and_trusts_its_own_address(tmp_path):
    wanted = "[SESSION_COOKIE_SECURE, CSRF_COOKIE_SECURE, 'qadra.acme.test' in ALLOWED_HOSTS]"
    assert read(tmp_path, wanted, **PRODUCTION, QADRA_URL="https://qadra.acme.test/") == [True] * 3


def test_secrets_come_from_files_and_no_repr_shows_one(tmp_path):
    given = {"QADRA_SECRET_KEY": f"$hidden{KEY}", "OPENAI_API_KEY": "sk-hidden", "DATABASE_PASSWORD": "hidden/@"}
    given["REDIS_URL"] = "redis://:hidden@127.0.0.1/0"
    for name, value in given.items():
        (tmp_path / name).write_text(f"{value}\r\n")
    lines = [f"{name}_FILE={tmp_path / name}" for name in given] + [f"DATABASE_URL={PRODUCTION['DATABASE_URL']}"]
    (tmp_path / "env").write_text("\r\n".join(lines), "utf-8-sig")
    wanted = "[SECRET_KEY, os.environ['OPENAI_API_KEY'], DATABASES['default']['PASSWORD'], REDIS_URL, repr(globals())]"
    *values, everything = read(tmp_path, wanted, QADRA_ENV_FILE=str(tmp_path / "env"))
    assert values == list(given.values())
    assert "'SECRET_KEY'" in everything
    assert "hidden" not in everything


def test_every_setting_is_documented_and_the_example_names_only_real_ones():
    source = "".join(path.read_text() for path in [*ROOT.glob("qadra/settings/*.py"), ROOT / "qadra/environment.py"])
    real = set(re.findall(r'(?<!get)\("([A-Z]+_[A-Z0-9_]+)"', source)) | {
        Rails.setting(rail.name) for rail in fields(Rails)
    }
    docs = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    assert [name for name in real if f"`{name}`" not in docs] == []
    named = set(re.findall(r"^#? ?(QADRA_\w+?)(?:_FILE)?=", (ROOT / ".env.example").read_text(), re.MULTILINE))
    assert "QADRA_MODEL" in named
    assert named - real == set()


def test_the_key_is_rotated_without_losing_a_secret(admin, settings, capsys):
    saved = connections.save(admin.tenant, "crm", "http://me:hunter22@127.0.0.1/")
    admin.post(f"/flows/{admin.save(line())['id']}/triggers", {"name": "in", "kind": "webhook"})
    old, settings.SECRET_KEY = settings.SECRET_KEY, KEY
    with pytest.raises(QadraError, match="QADRA_OLD_SECRET_KEYS"):
        connections.credentials(saved)
    assert len(encryption.rotate()[1]) == 2

    settings.SECRET_KEY_FALLBACKS = [old]
    call_command("key", "rotate", "--json")
    assert json.loads(capsys.readouterr().out) == {"rotated": 2}
    settings.SECRET_KEY_FALLBACKS = []
    saved.refresh_from_db()
    assert "hunter22" in connections.credentials(saved).url
    assert encryption.rotate() == (2, [])


def test_a_mistyped_line_in_the_file_stops_the_start_and_is_not_quoted(tmp_path):
    (tmp_path / "env").write_text("  # indented\n  QADRA_ENV=production\nOPENAI_API_KEY = sk-hidden\n")
    said = Installation(tmp_path, QADRA_ENV_FILE=str(tmp_path / "env")).run("serve", expect=2).stderr
    assert re.findall(r"line (\d)", said) == ["3"]
    assert ("in production" in said, "hidden" in said) == (True, False)


def test_an_earlier_key_may_hold_spaces_and_commas(tmp_path):
    phrase = f"once, long ago, {KEY}"
    assert phrase in read(tmp_path, "SECRET_KEY_FALLBACKS", QADRA_OLD_SECRET_KEYS=phrase)
