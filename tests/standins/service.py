"""Some company's HTTP service, for flows to call."""

import threading
import time

from tests.services import eventually
from tests.standins.base import Reply, StandIn


class Service(StandIn):
    """It echoes a request, after `?sleep=` seconds. `/held…` answers only once `gate` is set.

    `replies[path]` holds replies to give first, in order.
    """

    def __init__(self):
        super().__init__()
        self.replies, self.gate = {}, threading.Event()

    def __exit__(self, *exception):
        self.gate.set()
        super().__exit__(*exception)

    def calls(self, path):
        return [request for request in self.requests if request.path == path]

    def wait_for(self, path, count=1):
        eventually(lambda: len(self.calls(path)) >= count, what=f"call {count} to {path}")

    def respond(self, request):
        if request.path.startswith("/held"):
            self.gate.wait(100)
        time.sleep(float(request.query.get("sleep", [0])[0]))
        if scripted := self.replies.get(request.path):
            return scripted.pop(0)
        echo = {"path": request.path, "query": request.query, "headers": dict(request.headers)}
        return Reply({**echo, "body": request.body.decode()})
