from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from rest_framework import parsers, renderers

from qadra.core import jsonvalues
from qadra.core.errors import Invalid


class JSONParser(parsers.JSONParser):
    """Bounds size and nesting, and cleans text that a database would refuse."""

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        # The body wraps its values, such as an execution's input, in one more level.
        data = jsonvalues.loads(body, max_depth=settings.QADRA_RAILS.json_depth + 1)
        if not isinstance(data, dict):
            raise Invalid(f"the request's body must be a JSON object, not {jsonvalues.kind(data)}")
        return data


class EventStreamRenderer(renderers.JSONRenderer):
    """Lets `Accept: text/event-stream` through DRF's negotiation. The view makes the stream itself."""

    media_type = "text/event-stream"
    format = "sse"
