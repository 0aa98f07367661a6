"""Settings of triggers, and of telling people that something waits."""

import environ
from django.core.exceptions import ImproperlyConfigured

from qadra import environment as env

QADRA_URL = env.text("QADRA_URL").rstrip("/")
if QADRA_URL and not QADRA_URL.startswith(("http://", "https://")):
    raise ImproperlyConfigured("QADRA_URL must look like https://qadra.example.com")

DEFAULT_FROM_EMAIL = env.text("QADRA_EMAIL_FROM")
EMAIL_HOST = ""
EMAIL_TIMEOUT = 15
if _url := env.text("QADRA_EMAIL_URL"):
    _PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
    _scheme = _url.partition("://")[0]
    try:
        _server = environ.Env.email_url_config(_url) if _scheme in _PORTS else {}
    except ValueError:
        _server = {}
    if not _server.get("EMAIL_HOST"):
        raise ImproperlyConfigured(
            "QADRA_EMAIL_URL must look like smtp+tls://user:password@host:587, or start with smtp+ssl:// or smtp://"
        )
    if not (QADRA_URL and DEFAULT_FROM_EMAIL):
        raise ImproperlyConfigured("QADRA_EMAIL_URL needs QADRA_EMAIL_FROM, for the sender, and QADRA_URL, for links")
    EMAIL_HOST, EMAIL_PORT = _server["EMAIL_HOST"], _server["EMAIL_PORT"] or _PORTS[_scheme]
    EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _server["EMAIL_HOST_USER"], _server["EMAIL_HOST_PASSWORD"]
    EMAIL_USE_TLS, EMAIL_USE_SSL = _scheme == "smtp+tls", _scheme == "smtp+ssl"
