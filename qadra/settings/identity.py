"""Settings of signing in: see docs/identity.md."""

import json
import re
from contextlib import suppress

from qadra import environment as env


def _grants(name: str) -> dict[str, list[str]]:
    with suppress(ValueError, TypeError, AttributeError):
        parsed = json.loads(env.text(name))
        grants = {group: [roles] if isinstance(roles, str) else list(roles) for group, roles in parsed.items()}
        if all(re.fullmatch(r"([A-Za-z0-9_-]{1,64}/)?\w[\w.:-]{0,63}", r) for rs in grants.values() for r in rs):
            return grants
    example = '{"platform": "admin", "finance": ["approver", "acme/user"], "*": "user"}'
    env.problems.append(f"with QADRA_OIDC_ISSUER, {name} must give the roles of each group in JSON, as in {example}")
    return {}


SESSION_COOKIE_AGE = round(env.number("QADRA_SESSION_HOURS", 12.0) * 3600)
QADRA_TOKEN_DAYS: int = env.number("QADRA_TOKEN_DAYS", 365)

QADRA_OIDC_ISSUER = env.url("QADRA_OIDC_ISSUER")
QADRA_OIDC_CLIENT_ID = env.text("QADRA_OIDC_CLIENT_ID")
QADRA_OIDC_CLIENT_SECRET = env.text("QADRA_OIDC_CLIENT_SECRET")
QADRA_OIDC_NAME = env.text("QADRA_OIDC_NAME", "single sign-on")
QADRA_OIDC_SCOPES = env.words("QADRA_OIDC_SCOPES", "openid profile email")
QADRA_OIDC_AUDIENCES = env.words("QADRA_OIDC_AUDIENCES", QADRA_OIDC_CLIENT_ID)
QADRA_OIDC_GROUPS_CLAIM = env.text("QADRA_OIDC_GROUPS_CLAIM", "groups")
QADRA_OIDC_TENANT_CLAIM = env.text("QADRA_OIDC_TENANT_CLAIM")
QADRA_OIDC_ROLES = _grants("QADRA_OIDC_ROLES") if QADRA_OIDC_ISSUER else {}
if QADRA_OIDC_ISSUER and not QADRA_OIDC_CLIENT_ID:
    env.problems.append("with QADRA_OIDC_ISSUER, QADRA_OIDC_CLIENT_ID must be set")
