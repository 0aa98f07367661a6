"""Email addresses, as people write them.

The standard library's parsers guess at what is malformed, and decode `=?…?=`. Either could send a mail to someone whom
its approver never saw, so this one takes only the usual forms.
"""

import re
from dataclasses import dataclass
from email.utils import quote

MAX_LENGTH = 400
MAX_ADDRESS_BYTES = 254

_WITH_NAME = re.compile(r'(?:"(?P<quoted>(?:[^"\\]|\\.)*)"\s*|(?P<name>[^<>]*))<(?P<address>[^<>]*)>')
# "%" and "!" are left out, as some servers forward such an address to another domain than the one after its "@".
_ATOM = r"(?:[A-Za-z0-9#$&'*+/=?^_`{|}~-]|[^\x00-\x7f])+"
_LOCAL_PART = re.compile(rf"(?!.*=\?){_ATOM}(?:\.{_ATOM})*")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")  # with those that turn text around


@dataclass(frozen=True)
class Mailbox:
    name: str
    written: str
    """The address as it was given."""
    address: str
    """The address as it is sent, with its domain in ASCII."""

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]

    def __str__(self) -> str:
        """Show a domain that is not ASCII in both forms, since it can look like another."""
        shown = f'"{quote(self.name)}" <{self.written}>' if self.name else self.written
        return shown if self.written.lower() == self.address.lower() else f"{shown} ({self.address})"


def parse(text: str) -> Mailbox:
    """Read `ann@example.com` or `Ann Lee <ann@example.com>`. Anything else is a `ValueError`."""
    import idna  # whose rules are today's: the standard library's turn straße.de into another domain

    if len(text) > MAX_LENGTH:
        raise ValueError(f"must have at most {MAX_LENGTH} characters")
    name, written = "", text.strip()
    if match := _WITH_NAME.fullmatch(written):
        written = match["address"].strip()
        name = re.sub(r"\\(.)", r"\1", match["quoted"]) if match["quoted"] else (match["name"] or "").strip()
        if match["name"] and "@" in name and name != written:
            raise ValueError('must be one address; put a name that has an "@" in quotes')
    local_part, _, domain = written.rpartition("@")
    if not (written.isprintable() and _LOCAL_PART.fullmatch(local_part)):
        raise ValueError("must be one address, such as ann@example.com or Ann Lee <ann@example.com>")
    try:
        address = f"{local_part}@{idna.encode(domain, uts46=True).decode()}"
    except UnicodeError:
        raise ValueError('must have a valid domain after its "@"') from None
    if address.endswith("."):
        raise ValueError("must not end with a full stop")
    if len(address.encode()) > MAX_ADDRESS_BYTES:
        raise ValueError(f"must have an address of at most {MAX_ADDRESS_BYTES} bytes")
    # Some mail programs decode a name twice, so no encoding would keep "=?" as it is.
    return Mailbox(one_line(name).replace("=?", "= ?"), written, address)


def checked(text: str) -> str:
    parse(text)
    return text.strip()


def one_line(text: str) -> str:
    """Return text for a header, with a space in place of each line break or control character."""
    return _CONTROLS.sub(" ", text).strip()
