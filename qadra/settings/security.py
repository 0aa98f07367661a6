"""Keys, hosts, cookies and limits, and what QADRA_ENV=production demands of them."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import urlsplit

from qadra import environment as env
from qadra.core.rates import Rate
from qadra.settings import base, files, operations

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(word, strict=False) for word in env.words(name)]
    except ValueError:
        env.problems.append(f"{name} must list addresses or networks, such as 10.0.0.0/8; not {env.text(name)!r}")
        return []


def _rate(name: str, default: str) -> Rate | None:
    try:
        return Rate.parse(env.text(name, default))
    except ValueError:
        env.problems.append(f"{name} must look like 600/min (or /s, /hour, /day), or be off; not {env.text(name)!r}")
        return None


def _is_weak(key: str) -> bool:
    return len(key) < 32 or len(set(key)) < 10 or bool(re.search("change.?me|example|insecure", key, re.IGNORECASE))


QADRA_PRODUCTION = env.choice("QADRA_ENV", "production", "development") == "production"
DEBUG = env.flag("QADRA_DEBUG")

_given_key = env.text("QADRA_SECRET_KEY")
SECRET_KEY = _given_key or ("" if QADRA_PRODUCTION else env.generated_key(base.QADRA_HOME))
SECRET_KEY_FALLBACKS = env.words("QADRA_OLD_SECRET_KEYS")
if SECRET_KEY_FALLBACKS[1:]:  # it may as well be one key with spaces or commas in it
    SECRET_KEY_FALLBACKS.append(env.text("QADRA_OLD_SECRET_KEYS"))

QADRA_URL: str = env.url("QADRA_URL").rstrip("/")
_public = urlsplit(QADRA_URL)
if _public.path or _public.query:
    env.problems.append("QADRA_URL must have no path: Qadra is served at the root of its host")
ALLOWED_HOSTS = env.words("QADRA_ALLOWED_HOSTS", "localhost 127.0.0.1 [::1]")
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
CSRF_TRUSTED_ORIGINS = [QADRA_URL.lower()] if QADRA_URL else []

QADRA_TRUSTED_PROXIES = _networks("QADRA_TRUSTED_PROXIES")
SECURE_PROXY_SSL_HEADER = ("qadra.scheme", "https")  # set by `middleware.proxies`; no request's header has such a key
QADRA_HTTP_PROXY = env.url("QADRA_HTTP_PROXY")
QADRA_NO_PROXY = env.words("QADRA_NO_PROXY", "localhost 127.0.0.0/8 ::1")
QADRA_RATE_LIMIT = _rate("QADRA_RATE_LIMIT", "30000/min")
QADRA_MAX_UPLOAD_BYTES: int = env.number("QADRA_MAX_UPLOAD_BYTES", 2 * files.QADRA_MAX_FILE_BYTES + 65_536)

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = QADRA_PRODUCTION or _public.scheme == "https"
CSRF_COOKIE_HTTPONLY = True
SECURE_HSTS_SECONDS = 365 * 86_400 if QADRA_PRODUCTION else 0

if QADRA_PRODUCTION:
    _NEW_KEY = "make one with `openssl rand -hex 32`"
    _metrics_token = operations.QADRA_METRICS_TOKEN  # guesses at it meet no rate limit
    _problems = {
        "QADRA_DEBUG must be off": DEBUG,
        f"QADRA_SECRET_KEY must be set; {_NEW_KEY}": not _given_key,
        f"QADRA_SECRET_KEY is too weak; {_NEW_KEY}": _given_key and _is_weak(_given_key),
        f"QADRA_METRICS_TOKEN is too weak; {_NEW_KEY}": _metrics_token and _is_weak(_metrics_token),
        "QADRA_URL must start with https://": _public.scheme == "http" and _public.hostname not in _LOOPBACK,
        "QADRA_ALLOWED_HOSTS must name hosts, not *": "*" in ALLOWED_HOSTS,
        "DATABASE_URL must name a PostgreSQL database": "sqlite" in base.DATABASES["default"]["ENGINE"],
        "QADRA_TRUSTED_PROXIES must not hold every address": any(not net.prefixlen for net in QADRA_TRUSTED_PROXIES),
        "QADRA_OIDC_ISSUER must start with https://": env.text("QADRA_OIDC_ISSUER").startswith("http://"),
    }
    env.problems.extend(f"in production, {problem}" for problem, applies in _problems.items() if applies)
