import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "qadra.settings")
django.setup(set_prefix=False)

# These import models, so they come after Django is set up.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402

from flows.api.websocket import routes  # noqa: E402
from flows.triggers.replies import AwaitedReplies  # noqa: E402
from qadra.web.handler import Handler  # noqa: E402
from qadra.web.middleware import ratelimit  # noqa: E402

sockets = ratelimit.for_sockets(AuthMiddlewareStack(URLRouter(routes)))
application = ProtocolTypeRouter({"http": AwaitedReplies(Handler()), "websocket": sockets})
