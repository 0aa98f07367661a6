"""The kind of connection `smtp`."""

from ipaddress import ip_address
from typing import TYPE_CHECKING, Annotated
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field

from agents.sources.mail import addresses
from qadra.connections.kinds import ConnectionKind, ConnectionOptions
from qadra.core.errors import Invalid

if TYPE_CHECKING:
    from qadra.connections.client import ConnectionClient

PLAIN, STARTTLS, TLS = "smtp", "smtp+tls", "smtp+ssl"
PORTS = {PLAIN: 25, STARTTLS: 587, TLS: 465}


class SmtpOptions(ConnectionOptions):
    sender: Annotated[str, AfterValidator(addresses.checked)] = Field(
        alias="from", description="The sender of every mail, such as Support <help@shop.example>."
    )
    insecure_login: bool = Field(False, description="Let smtp:// send the password unencrypted to another machine.")


def require_safe_login(client: "ConnectionClient", options: SmtpOptions) -> None:
    url = urlsplit(client.credentials.url)
    if url.scheme == PLAIN and url.username and not (options.insecure_login or _is_loopback(url.hostname or "")):
        raise Invalid(
            f"smtp:// would send the password to {url.hostname} unencrypted; "
            "use smtp+tls:// or smtp+ssl://, or allow it with --insecure-login"
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise Invalid("a mail server's URL starts with smtp+tls://, smtp+ssl:// or smtp://, and names a host")
    if parts.path.strip("/") or parts.fragment:
        raise Invalid("a mail server's URL has no path; percent-encode any special character in the user or password")
    parameters = {name for name, _ in parse_qsl(parts.query, keep_blank_values=True)}
    if parameters - {"ca"}:
        raise Invalid('the only parameter of a mail server\'s URL is "ca", a file of certificates to trust')
    if parameters and parts.scheme == PLAIN:
        raise Invalid('smtp:// is not encrypted, so it has no use for "ca"; use smtp+tls:// or smtp+ssl://')
    if bool(parts.username) != bool(parts.password):
        raise Invalid("a login needs both parts, as in smtp+tls://user:password@mail.example")
    return url


async def _test(client: "ConnectionClient") -> str:
    from agents.sources.mail import smtp  # aiosmtplib is slow to import

    return await smtp.test(client)


SMTP = ConnectionKind(
    name="smtp",
    label="Mail server (SMTP)",
    example_url="smtp+tls://user:password@mail.example:587",
    schemes=tuple(PORTS),
    check_url=_check_url,
    file_parameters=("ca",),
    options=SmtpOptions,
    prepare=require_safe_login,
    test=_test,
    http_refusal="is a mail server, not an HTTP service; use a Tool node with send_email",
)
