"""Form bodies that hold files, of the type `multipart/form-data`."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import quote

CONTENT_TYPE = "multipart/form-data"


def part(name: str, content: bytes, content_type: str = "", *, filename: str = "") -> bytes:
    named = f'; filename="{_quoted(filename)}"' if filename else ""
    lines = [f'Content-Disposition: form-data; name="{_quoted(name)}"{named}']
    lines += [f"Content-Type: {content_type}"] if content_type else []
    return "\r\n".join([*lines, "", ""]).encode() + content


def encode(parts: Iterable[bytes], media_type: str = CONTENT_TYPE) -> tuple[bytes, str]:
    """Return the body and its Content-Type.

    The boundary is the parts' digest. So no part can hold it, and a second attempt sends the same bytes, as a service
    that compares them under an `Idempotency-Key` requires.
    """
    digest, parts = hashlib.sha256(), list(parts)
    for each in parts:
        digest.update(each)
    boundary = digest.hexdigest()[:40]
    pieces = [piece for each in parts for piece in (f"--{boundary}\r\n".encode(), each, b"\r\n")]
    return b"".join([*pieces, f"--{boundary}--\r\n".encode()]), f"{media_type}; boundary={boundary}"


def _quoted(text: str) -> str:
    """Escape a part's name as browsers do."""
    return re.sub(r'["\r\n\\]', lambda found: quote(found.group()), text)
