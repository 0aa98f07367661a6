"""Files as pages show them: each is a download, and a picture is shown too."""

from collections.abc import Iterable

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from qadra.core.file_references import PICTURE_TYPES, Reference
from qadra.core.invisible import escape

MAX_SHOWN_BYTES = 10 * 1024 * 1024


def links(files: Iterable[Reference]) -> SafeString:
    return mark_safe(" ".join(map(_link, files)))


def _link(file: Reference) -> SafeString:
    """Return a file's link. Its bytes are served as no type, so a browser draws them only if they are a bitmap."""
    url, size = f"/api/files/{file['id']}", file["size"]
    is_shown = file["content_type"] in PICTURE_TYPES and isinstance(size, int) and size <= MAX_SHOWN_BYTES
    picture = format_html('<img src="{}" alt="" loading="lazy">', url) if is_shown else ""
    name = escape(str(file["name"])[:255])
    return format_html('<a class="download" href="{}" download>{}<bdi>{}</bdi></a>', url, picture, name)
