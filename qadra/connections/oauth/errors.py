"""Why a connection has no token. In each case the service has not acted on the call."""

from qadra.connections.transient import Unreachable
from qadra.core.errors import QadraError


class OAuthError(QadraError):
    """The provider gave no token."""

    code = "oauth_failed"
    status = 502


class ProviderUnavailable(OAuthError, Unreachable):
    """The provider could not be reached, or was too busy. It may give a token later."""

    code = "oauth_unavailable"


class NotConnected(OAuthError):
    """Someone must press Connect, for the first time or again."""

    code = "not_connected"

    @classmethod
    def yet(cls, name: str) -> "NotConnected":
        return cls(f'the connection "{name}" is not connected yet; press Connect on its page in the admin')

    @classmethod
    def any_more(cls, name: str, cause: str) -> "NotConnected":
        return cls(
            f'the connection "{name}" has lost its access, as {cause}; connect it again on its page in the admin'
        )
