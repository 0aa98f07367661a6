"""A real OpenID Connect provider on loopback: the package oidc-provider-mock."""

import sys

import httpx

from tests import services

ROLES = '{"platform": ["admin"], "builders": ["operator"], "finance": ["approver", "finance", "acme/user"]}'


class Provider(services.Server):
    def command(self):
        """In an environment of its own, since it needs an older Authlib than Qadra's."""
        tool = [sys.executable, "-m", "uv", "tool", "run", "--python", sys.executable, "--with", "authlib==1.6.5"]
        return [*tool, "oidc-provider-mock==0.3.4", "--port", str(self.port), "--require-nonce", "true"]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        client = {"QADRA_OIDC_CLIENT_ID": "qadra", "QADRA_OIDC_CLIENT_SECRET": "the-client-secret"}
        return {"QADRA_OIDC_ISSUER": self.url, "QADRA_OIDC_ROLES": ROLES, "QADRA_OIDC_NAME": "Acme ID", **client}

    def set_user(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def consent(self, authorization_url, subject):
        """Where it sends the browser back to."""
        return httpx.post(authorization_url, data={"sub": subject}).headers["Location"]
