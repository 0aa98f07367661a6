"""Settings of the notices that tell people when something waits for them, or fails."""

from contextlib import suppress
from typing import Any

import environ

from qadra import environment as env
from qadra.settings import security

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}

_url = env.text("QADRA_EMAIL_URL")
_scheme = _url.partition("://")[0]
_server: dict[str, Any] = {}
if _scheme in _PORTS:
    with suppress(ValueError):
        _server = environ.Env.email_url_config(_url)

DEFAULT_FROM_EMAIL = env.text("QADRA_EMAIL_FROM")
EMAIL_HOST = _server.get("EMAIL_HOST") or ""
EMAIL_PORT = _server.get("EMAIL_PORT") or _PORTS.get(_scheme, 25)
EMAIL_HOST_USER = _server.get("EMAIL_HOST_USER") or ""
EMAIL_HOST_PASSWORD = env.Secret(_server.get("EMAIL_HOST_PASSWORD") or "")
EMAIL_USE_TLS = _scheme == "smtp+tls"
EMAIL_USE_SSL = _scheme == "smtp+ssl"
EMAIL_TIMEOUT = 15

QADRA_DIGEST_SECONDS: float = env.number("QADRA_DIGEST_SECONDS", 600.0)

if _url and not EMAIL_HOST:
    env.problems.append("QADRA_EMAIL_URL must look like smtp+tls://user:password@host:587, or smtp+ssl:// or smtp://")
if _url and not (security.QADRA_URL and DEFAULT_FROM_EMAIL):
    env.problems.append("QADRA_EMAIL_URL needs QADRA_EMAIL_FROM, for the sender, and QADRA_URL, for links")
