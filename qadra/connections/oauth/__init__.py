"""OAuth 2 for connections: client credentials, and the authorization code flow with PKCE."""

from qadra.connections.oauth.errors import NotConnected, OAuthError
from qadra.connections.oauth.renewal import TokenSource

__all__ = ["NotConnected", "OAuthError", "TokenSource"]
