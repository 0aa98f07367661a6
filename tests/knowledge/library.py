"""The knowledge base at the front door."""

from tests.knowledge.uploads import upload


def add(api, title, text, **fields):
    return api.post("/knowledge/documents", {"title": title, "text": text, **fields}, expect=201)


def add_file(api, name, content, **options):
    return upload(api, name, content, to="/knowledge/documents?wait=60", **options)


def search(api, query, limit=10):
    return api.post("/knowledge/search", {"query": query, "limit": limit}, expect=200)


def sources(api, query, limit=10):
    return [hit["source"] for hit in search(api, query, limit)["results"]]


def texts(api, query):
    return [hit["text"] for hit in search(api, query)["results"]]


def assert_fact(api, subject, predicate, object, **fields):
    triple = {"subject": subject, "predicate": predicate, "object": object, **fields}
    return api.post("/knowledge/triples", triple, expect=201)


def facts(api, query=""):
    return api.get(f"/knowledge/triples?{query}")["results"]
