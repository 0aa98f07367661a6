"""Paid or absent services of the knowledge base: Exa, SearXNG, and a server of embeddings."""

import threading
import zlib

from tests.standins.base import Reply, StandIn

KEY = "exa-key-for-tests"


class Exa(StandIn):
    """`refusals` are statuses to answer with first."""

    def __init__(self):
        super().__init__()
        self.refusals = []

    def respond(self, request):
        if (request.method, request.path, request.headers["x-api-key"]) != ("POST", "/search", KEY):
            return Reply({"error": "Invalid API key"}, 401)
        if self.refusals:
            return Reply({"error": "refused"}, self.refusals.pop(0))
        asked = request.json()
        text = {"text": f"All about {asked['query']}"} if asked.get("contents", {}).get("text") else {}
        results = [{"id": "1", "title": "First", "url": "https://example.com/1", **text}]
        results += [{"id": "2", "title": None, "url": "https://example.com/2"}, {"id": "3"}]
        return Reply({"requestId": "r1", "results": results[: asked["numResults"]]})


class SearXNG(StandIn):
    """It has `pages` pages of two results."""

    def __init__(self):
        super().__init__()
        self.formats, self.pages, self.failed = ["html", "json"], 2, []

    def respond(self, request):
        if request.path != "/search" or request.query["format"][0] not in self.formats:
            return Reply(b"Forbidden", 403)
        page = int(request.query["pageno"][0])
        numbers = range(2 * page - 1, 2 * page + 1) if page <= self.pages else ()
        results = [{"url": f"https://example.org/{n}", "title": f"Result {n}", "content": f"Text {n}"} for n in numbers]
        return Reply({"query": request.query["q"][0], "results": results, "unresponsive_engines": self.failed})


class Embeddings(StandIn):
    """OpenAI's protocol. A vector counts a text's words, and the reply lists them in reverse.

    As Gemini's does, it leaves out an index of 0.

    It answers only while `gate` is set.
    """

    def __init__(self):
        super().__init__()
        self.status, self.dimensions, self.gate = 200, 64, threading.Event()
        self.gate.set()

    def respond(self, request):
        self.gate.wait(100)
        if self.status != 200:
            return Reply({"error": {"message": "refused"}}, self.status)
        asked = request.json()
        data = [
            {"object": "embedding", **({"index": n} if n else {}), "embedding": self._vector(text)}
            for n, text in enumerate(asked["input"])
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return Reply({"object": "list", "data": data[::-1], "model": asked["model"], "usage": usage})

    def _vector(self, text):
        vector = [0.0] * self.dimensions
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector
