"""Reading settings from environment variables, with errors that name the variable."""

import math
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    # Not `Env.str`, which reads a value that starts with `$` as the name of another variable.
    return environ.Env.ENVIRON.get(name, "").strip() or default


def words(name: str, default: str = "") -> list[str]:
    return text(name, default).replace(",", " ").split()


def number(name: str, default: float) -> Any:
    """A positive number of the same type as `default`."""
    try:
        value = type(default)(text(name, str(default)))
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        kind = "whole number" if isinstance(default, int) else "number"
        raise ImproperlyConfigured(f"{name} must be a positive {kind}, not {text(name)!r}")
    return value


def home() -> Path:
    folder = Path(text("QADRA_HOME", platformdirs.user_data_dir("qadra"))).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"QADRA_HOME: cannot use {folder} as a folder: {error.strerror}") from None
    return folder


def secret_key(folder: Path) -> str:
    if key := text("QADRA_SECRET_KEY"):
        return key
    path = folder / "secret.key"
    if not path.exists():
        # Linking a finished file means that processes which start together agree on one whole key.
        with NamedTemporaryFile("w", dir=folder) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()


def database(folder: Path, lease_seconds: float) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url.startswith(("postgres://", "postgresql://", "sqlite://")) and url:
        raise ImproperlyConfigured("DATABASE_URL must look like postgresql://user:password@host/name")
    config: dict[str, Any] = environ.Env.db_url_config(url) if url else {"NAME": folder / "qadra.sqlite3"}
    if not url.startswith("postgres"):
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": pragmas}
        return {**config, "ENGINE": "django.db.backends.sqlite3", "OPTIONS": options}
    given = config.get("OPTIONS", {})
    # A frozen process must not keep its row locks for longer than its leases.
    patience = f"-c idle_in_transaction_session_timeout={int(max(lease_seconds, 5) * 1000)}"
    config["OPTIONS"] = {
        "connect_timeout": 10,
        "prepare_threshold": 5,
        **given,
        "options": f"{patience} {given.get('options', '')}".strip(),
        "pool": {"min_size": 1, "max_size": number("QADRA_DATABASE_CONNECTIONS", 8)},
    }
    config["CONN_HEALTH_CHECKS"] = True  # or each pooled connection would fail once after a restart of the server
    return config
