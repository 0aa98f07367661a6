"""A real OAuth provider, and a service that takes its tokens."""

import shutil
import subprocess
import threading
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
from filelock import FileLock

from tests import services
from tests.standins.base import Reply
from tests.standins.service import Service

PACKAGE = Path(__file__).with_name("provider")
DOCUMENT = {"openapi": "3.0.3", "paths": {"/tickets": {"get": {"operationId": "list_tickets"}}}}


class Provider(services.Server):
    """npm's `oidc-provider`. It demands PKCE, and rotates refresh tokens."""

    def __init__(self):
        self.node = services.program("node")
        _install()
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def command(self):
        return [self.node, PACKAGE / "server.js", str(self.port)]

    def register(self, redirect_uri=None, **metadata):
        """A new client's id and secret. With no redirect URI, it is for client credentials."""
        if redirect_uri:
            grants = {"grant_types": ["authorization_code", "refresh_token"], "redirect_uris": [redirect_uri]}
        else:
            grants = {"grant_types": ["client_credentials"], "response_types": []}
        made = self.http.post("/reg", json=grants | {"scope": "tickets"} | metadata).raise_for_status().json()
        return {name: made[name] for name in ("client_id", "client_secret") if name in made}

    def visit(self, url, button="allow"):
        """Go to its page, press a button there, and give the URL that it sends the browser back to."""
        self.http.cookies.clear()
        page = self.http.get(url).headers["Location"]
        if "/interaction/" not in page:
            return page
        return self.http.get(self.http.post(page, data={button: ""}).headers["Location"]).headers["Location"]


def _install():
    lockfile, installed = PACKAGE / "package-lock.json", PACKAGE / "node_modules" / "installed.json"
    with FileLock(PACKAGE / ".lock"):
        if not (installed.exists() and installed.read_bytes() == lockfile.read_bytes()):
            command = [services.program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            done = subprocess.run([*command, "--no-update-notifier"], cwd=PACKAGE, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            shutil.copy(lockfile, installed)


@cache
def provider():
    """The one that this process's tests share."""
    return Provider().start()


class Desk(Service):
    """A service that echoes a request if the provider vouches for its token, and that token is not in `refused`.

    Its `/token` passes a request on to the provider, and keeps the replies in `issued`. It holds a request until
    `forwards` is set, and a reply until `answers` is. With `lifetime`, it says that a token expires so soon.
    """

    def __init__(self):
        super().__init__()
        self.provider, self.issued, self.refused, self.lifetime = provider(), [], set(), None
        self.forwards, self.answers = threading.Event(), threading.Event()
        self.forwards.set()
        self.answers.set()
        self._own, self._lock = self.provider.register(), threading.Lock()

    def __exit__(self, *exception):
        self.forwards.set()
        self.answers.set()
        super().__exit__(*exception)

    def oauth(self, redirect_uri=None, **metadata):
        """The OAuth settings of a connection, for a new client."""
        settings = {"token_url": f"{self.url}/token", "scope": "tickets"}
        settings |= {"authorize_url": f"{self.provider.url}/auth"} if redirect_uri else {}
        return settings | self.provider.register(redirect_uri, **metadata)

    def forms(self):
        return [dict(parse_qsl(request.body.decode())) for request in self.calls("/token")]

    def tokens(self):
        return [reply[name] for reply in self.issued for name in ("access_token", "refresh_token") if name in reply]

    def refuse_the_latest(self):
        self.refused.add(self.issued[-1]["access_token"])

    def accepts(self, authorization):
        token = authorization.removeprefix("Bearer ")
        if not token or token in self.refused:
            return False
        return self.provider.http.post("/token/introspection", data={"token": token, **self._own}).json()["active"]

    def respond(self, request):
        if self.replies.get(request.path):
            return super().respond(request)
        if request.path == "/token":
            return self._pass_on(request)
        if not self.accepts(request.headers.get("Authorization", "")):
            return Reply({"error": "invalid_token"}, 401)
        return Reply(DOCUMENT) if request.path == "/openapi.json" else super().respond(request)

    def _pass_on(self, request):
        if not self.forwards.is_set():
            self.forwards.wait(100)
            return Reply(status=504)  # it is lost on the way
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        with self._lock:
            response = self.provider.http.post("/token", content=request.body, headers=headers)
            self.issued += [response.json()] * response.is_success
        self.answers.wait(100)
        shorter = {"expires_in": self.lifetime} if self.lifetime else {}
        return Reply(response.json() | shorter, response.status_code)
