"""Reading settings from environment variables. Problems are collected, so that one start reports them all."""

import math
import os
import re
import secrets
from contextlib import suppress
from io import StringIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured

_PARENT = Path(__file__).resolve().parents[1]
CHECKOUT = _PARENT if (_PARENT / "manage.py").exists() else None

_ENV_FILE = "QADRA_ENV_FILE"
_ASSIGNMENT = re.compile(r"(export )?[A-Za-z0-9_]+=")
_SECRET_NAME = re.compile(r"(KEYS?|SECRET|PASSWORD|TOKEN|WEBHOOK(_URL)?)$")
_PASSWORD_IN_URL = re.compile(r"://[^/:]*:(.+)@|[?&]password=([^&]+)")
_PROVIDER_KEY_NAME = re.compile(r"\w+_(API_KEY|AUTH_TOKEN)|HF_TOKEN")

problems: list[str] = []
known_secrets: set[str] = set()
"""The secrets that were read, for the log to redact."""


class Secret(str):
    """A string whose repr is masked, so that no dump of the settings shows it."""

    def __repr__(self) -> str:
        return "'********'"


def text(name: str, default: str = "") -> str:
    """Return the variable, or else the contents of the file that NAME_FILE names."""
    # Not `Env.str`, which reads a value that starts with `$` as the name of another variable.
    value = os.environ.get(name, "").strip()
    if (path := os.environ.get(f"{name}_FILE", "").strip()) and f"{name}_FILE" != _ENV_FILE:
        if value:
            problems.append(f"{name} and {name}_FILE are both set; keep one")
        value = _contents(name, path)
    if value and _SECRET_NAME.search(name):
        return _secret(value)
    if found := _PASSWORD_IN_URL.search(value):
        known_secrets.add(unquote(_secret(found[1] or found[2])))
        return Secret(value)
    return value or default


def words(name: str, default: str = "") -> list[str]:
    value = text(name, default)
    return [_secret(word) if isinstance(value, Secret) else word for word in value.replace(",", " ").split()]


def number(name: str, default: float) -> Any:
    """Return a positive number of the same type as `default`. Only the default may be 0."""
    if not (raw := text(name)):
        return default
    with suppress(ValueError):
        if 0 < (value := type(default)(raw)) < math.inf:
            return value
    kind = "whole number" if isinstance(default, int) else "number"
    problems.append(f"{name} must be a positive {kind}, not {raw!r}")
    return default


def choice(name: str, *options: str, default: str = "") -> str:
    if (raw := text(name, default).lower()) in (*options, default):
        return raw
    problems.append(f"{name} must be one of {', '.join(options)}; not {raw!r}")
    return default


def flag(name: str, *, default: bool = False) -> bool:
    # Not `Env.bool`, which reads a mistyped word as false.
    yes, no = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return choice(name, *yes, *no, default=yes[0] if default else no[0]) in yes


def url(name: str) -> str:
    raw = text(name)
    with suppress(ValueError):
        parts = urlsplit(raw)
        if not raw or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return raw
    quoted = "" if "@" in raw else f", not {raw!r}"  # it may hold a password
    problems.append(f"{name} must look like https://host{quoted}")
    return ""


def home() -> Path:
    folder = Path(text("QADRA_HOME", platformdirs.user_data_dir("qadra"))).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"QADRA_HOME: cannot use {folder} as a folder: {error.strerror}") from None
    return folder


def generated_key(folder: Path) -> str:
    path = folder / "secret.key"
    if not path.exists():
        # Linking a finished file means that processes which start together agree on one whole key.
        # It is closed first, as Windows lets no other process read a temporary file that is open.
        with NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            draft.write(secrets.token_urlsafe(50))
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
        with suppress(PermissionError):  # on Windows, while another process reads the key
            Path(draft.name).unlink()
    return _secret(path.read_text().strip())


def database(folder: Path) -> dict[str, Any]:
    config = _parsed_database() or {"NAME": folder / "qadra.sqlite3"}
    if "postgresql" not in config.get("ENGINE", ""):
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        return {**config, "ENGINE": "django.db.backends.sqlite3", "OPTIONS": options}
    url_options = config.get("OPTIONS", {})
    config["PASSWORD"] = Secret(text("DATABASE_PASSWORD") or url_options.pop("password", "") or config["PASSWORD"])
    config["ENGINE"] = "qadra.core.postgresql"
    config["OPTIONS"] = {
        "connect_timeout": 10,
        # A server that vanishes without closing its sockets, as in a failover, would otherwise hold them for hours.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "keepalives_count": 4,
        "tcp_user_timeout": 13_000,
        **url_options,
        # The pause between the pool's attempts doubles until it gives up. The next request then starts it afresh.
        "pool": {"min_size": 1, "max_size": number("QADRA_DATABASE_CONNECTIONS", 8), "reconnect_timeout": 1},
    }
    config["CONN_HEALTH_CHECKS"] = True  # or each pooled connection would fail once after a restart of the server
    return config


def redis_url() -> str:
    """Return REDIS_URL. With TLS, its query spells out the checks, since Celery makes none unless it is told to."""
    raw = text("REDIS_URL")
    if raw and not raw.startswith(("redis://", "rediss://")):
        problems.append("REDIS_URL must look like redis://host:6379/0")
    if not raw.startswith("rediss://"):
        return raw
    address, _, query = raw.partition("?")
    options = dict(parse_qsl(query))
    # Celery also takes CERT_REQUIRED, which redis-py refuses. It takes a word that it does not know to mean "none".
    demand = options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        problems.append("REDIS_URL: ssl_cert_reqs must be one of required, optional, none")
    options.setdefault("ssl_check_hostname", "false" if demand == "none" else "true")
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in options and not os.access(options[name], os.R_OK):
            problems.append(f"REDIS_URL: cannot read {options[name]}, which {name} names")
    return type(raw)(f"{address}?{urlencode(options)}")


def raise_problems() -> None:
    found = list(dict.fromkeys(problems))
    problems.clear()
    if found[1:]:
        raise ImproperlyConfigured("\n- ".join([f"{len(found)} settings must change:", *found]))
    if found:
        raise ImproperlyConfigured(found[0])


def _parsed_database() -> dict[str, Any] | None:
    if not (raw := text("DATABASE_URL")):
        return None
    with suppress(ValueError):  # its message could quote the password
        if raw.startswith(("postgres://", "postgresql://", "sqlite://")):
            return environ.Env.db_url_config(raw)
    problems.append("DATABASE_URL must look like postgresql://user:password@host/name, with the password URL-encoded")
    return None


def _secret(value: str) -> Secret:
    known_secrets.add(value)
    return Secret(value)


def _contents(name: str, path: str) -> str:
    try:
        if value := Path(path).read_text("utf-8-sig").strip():
            return value
        problems.append(f"{name}_FILE: {path} is empty")
    except (OSError, UnicodeError) as error:
        problems.append(f"{name}_FILE: cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}")
    return ""


def _read_env_file() -> None:
    """Load QADRA_ENV_FILE or the checkout's .env, never the working folder's, which may name another database."""
    path = os.environ.get(_ENV_FILE) or (CHECKOUT and (CHECKOUT / ".env").exists() and CHECKOUT / ".env")
    try:
        lines = [line.strip() for line in Path(path).read_text("utf-8-sig").splitlines()] if path else []
    except (OSError, UnicodeError) as error:
        problems.append(f"cannot read the settings in {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}")
        return
    # django-environ would skip any other line, and log it with whatever secret it holds.
    for line_number, line in enumerate(lines, 1):
        if line and not line.startswith("#") and not _ASSIGNMENT.match(line):
            problems.append(f"line {line_number} of {path} must look like NAME=value, with no space before the =")
    environ.Env.read_env(StringIO("\n".join(filter(_ASSIGNMENT.match, lines))))


def _export_provider_keys() -> None:
    """Put providers' keys from NAME_FILE into the environment, where the model clients read them."""
    for name in {name.removesuffix("_FILE") for name in os.environ}:
        if _PROVIDER_KEY_NAME.fullmatch(name) and (key := text(name)):
            os.environ[name] = key
            os.environ.pop(f"{name}_FILE", None)


_read_env_file()
_export_provider_keys()
