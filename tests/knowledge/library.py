"""The knowledge base at the front door."""

import json

from tests.knowledge.uploads import upload


def add(api, title, text, **fields):
    return api.post("/knowledge/documents", {"title": title, "text": text, **fields}, expect=201)


def add_file(api, name, content, **options):
    return upload(api, name, content, to="/knowledge/documents?wait=60", **options)


def records(**texts):
    return "\n".join(json.dumps({"id": source, "text": text}) for source, text in texts.items())


def search(api, query, limit=10, **selection):
    return api.post("/knowledge/search", {"query": query, "limit": limit, **selection}, expect=200)


def sources(api, query, limit=10, **selection):
    return [hit["source"] for hit in search(api, query, limit, **selection)["results"]]


def texts(api, query):
    return [hit["text"] for hit in search(api, query)["results"]]


def assert_fact(api, subject, predicate, object, **fields):
    triple = {"subject": subject, "predicate": predicate, "object": object, **fields}
    return api.post("/knowledge/triples", triple, expect=201)


def facts(api, query=""):
    return api.get(f"/knowledge/triples?{query}")["results"]
