"""`qadra`, with a replay that silently does the work of each finished call again. The run must catch it."""

import inspect
import os
from contextlib import suppress

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
django.setup()

from flows.engine.call_channel import CallChannel  # noqa: E402
from qadra.cli import main  # noqa: E402
from qadra.core.errors import QadraError  # noqa: E402


async def call_regardless(channel, request, call=CallChannel.call):
    if (recorded := channel._history.calls.get(request.key)) and recorded.ended and not recorded.wait:
        with suppress(QadraError):
            if inspect.isawaitable(result := request.work()):
                await result
    return await call(channel, request)


CallChannel.call = call_regardless
main()
