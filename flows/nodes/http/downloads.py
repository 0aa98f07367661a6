"""Which replies are files, and what each is named."""

import mimetypes
import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from pathlib import PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from qadra.core import invisible

if TYPE_CHECKING:
    from qadra.connections.http import Reply

TEXT_TYPE = re.compile(r"^text/|[/+-](json(-[\d.]+)?|ndjson|jsonl|jwt|xml|yaml|csv|javascript|urlencoded)$")

_SIGNATURES = {
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": "application/pdf",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b\x08": "application/gzip",
}
_VAGUE_TYPES = ("application/zip", "application/gzip", "application/vnd.ms-excel", "text/plain")
"""Servers give these to files of several formats, such as a workbook or a CSV file. A name's suffix says more."""


def is_download(reply: "Reply") -> bool:
    """Return whether a reply is a file: its headers say so, or it is plainly no text whatever they say."""
    if not reply.body:
        return False
    if _disposition(reply).get_content_disposition() == "attachment" or _type_by_signature(reply):
        return True
    if "content-type" not in reply.headers:
        return reply.is_mislabelled  # it has a NUL
    return not TEXT_TYPE.search(reply.content_type) or reply.content_type.startswith("image/")


def name_of(reply: "Reply", url: str) -> str:
    """Return the name that the reply gives, or else its URL, with the suffix of its type, by which nodes read it."""
    given = _plain(PureWindowsPath(_given_name(reply)).name)  # it takes either slash
    name = given or _plain(PureWindowsPath(unquote(urlsplit(url).path)).name) or "download"
    declared = reply.content_type if "content-type" in reply.headers else ""
    is_specific = declared != "application/octet-stream" and mimetypes.guess_extension(declared)
    signed = _type_by_signature(reply)
    kind = declared if is_specific and not (signed and TEXT_TYPE.search(declared)) else signed
    has_suffix = bool(PurePosixPath(name).suffix[1:2].isalpha())
    if mimetypes.guess_type(name)[0] == kind or (has_suffix and (given or kind in _VAGUE_TYPES)):
        return name
    return name + (mimetypes.guess_extension(kind) or "")


def _disposition(reply: "Reply") -> Message:
    headers = Message()
    if "content-disposition" in reply.headers:
        headers["Content-Disposition"] = reply.headers["content-disposition"].encode(errors="replace").decode()
    return headers


def _given_name(reply: "Reply") -> str:
    """Return the `filename*`, which can hold any letter, or else the `filename`."""
    parameters = _disposition(reply).get_params([], header="Content-Disposition")
    names = [value for key, value in parameters if key.lower() == "filename"]
    return collapse_rfc2231_value(max(names, key=lambda name: isinstance(name, tuple), default=""))


def _plain(name: str) -> str:
    return invisible.escape(" ".join(name.split())).replace("\\", "_").strip(". ")[-200:]


def _type_by_signature(reply: "Reply") -> str:
    return next((kind for start, kind in _SIGNATURES.items() if reply.body.startswith(start)), "")
