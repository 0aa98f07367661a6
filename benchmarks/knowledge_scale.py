"""Search time, recall and memory on made-up passages: python -m benchmarks.knowledge_scale 100000 [--postgres]

A search is timed whole, with the real model embedding the query. Its vector is then swapped for a made-up one.
"""

import argparse
import multiprocessing
import time

import numpy as np
import psutil

from benchmarks import knowledge_setup

DIMENSIONS, TOPICS, LATENT, VOCABULARY, WORDS = 384, 500, 48, 50_000, 200
QUERIES = 200
READERS = {"1%": ["few"], "25%": ["few", "some"], "100%": ["few", "some", "most"]}
SHARES = {"few": 0.01, "some": 0.24, "most": 0.75}


class Maker:
    """Vectors lie around topics in a space of fewer dimensions, as a model's do. Words follow Zipf's law."""

    def __init__(self, seed):
        shared, self.random = np.random.default_rng(0), np.random.default_rng(seed)
        self.topics, self.basis = shared.normal(size=(TOPICS, LATENT)), shared.normal(size=(LATENT, DIMENSIONS))
        self.ranks = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
        self.words = np.array([f"w{rank}" for rank in range(VOCABULARY)], dtype=object)

    def vectors(self, count):
        latent = self.topics[self.random.integers(TOPICS, size=count)] + self.random.normal(size=(count, LATENT))
        full = (latent @ self.basis + self.random.normal(scale=3, size=(count, DIMENSIONS))).astype(np.float32)
        return full / np.linalg.norm(full, axis=1, keepdims=True)

    def text(self, length):
        return " ".join(self.words[np.searchsorted(self.ranks, self.random.random(length) * self.ranks[-1])])


def fill(actor, count):
    from django.conf import settings
    from django.db import connection

    from knowledge import audiences
    from knowledge.index import hnsw, store
    from knowledge.models import Document, Passage

    maker, build_graph = Maker(1), hnsw.build_graph
    hnsw.build_graph = lambda dimensions: None  # built once at the end, as after restoring a backup
    for start in range(0, count, 2000):
        with store.locked(actor.tenant) as index:
            passages = []
            for role, share in SHARES.items():
                audience = audiences.get_or_create(actor.tenant, audiences.rule_for(actor.tenant, [role]))
                document = Document.objects.create(tenant=actor.tenant, source=f"{role}-{start}", audience=audience)
                texts = (maker.text(WORDS) for _ in range(round(share * min(2000, count - start))))
                passages += [Passage(document=document, audience=audience, text=text, terms=text) for text in texts]
            maker.random.shuffle(passages)
            store.add(passages)
            values = [row.tobytes() for row in maker.vectors(len(passages))]
            store.add_vectors(index, settings.QADRA_EMBEDDING_MODEL, list(zip(passages, values, strict=True)))
    if hnsw.is_installed():
        with store.locked(actor.tenant), connection.cursor() as cursor:
            cursor.execute("SET LOCAL maintenance_work_mem = '512MB'; SET LOCAL max_parallel_maintenance_workers = 0")
            build_graph(DIMENSIONS)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


def measure():
    """In a process of its own, so that its memory is that of searching alone."""
    tenant = knowledge_setup.join().tenant
    from django.contrib.auth.models import User

    from knowledge import search
    from knowledge.index import embedding, scan
    from knowledge.selection import EVERYTHING
    from qadra.core.actors import Actor

    maker, embed = Maker(2), embedding.embed
    embedding.embed = lambda texts, is_query: (embed(texts, is_query=is_query), maker.vectors(1))[1]
    embedding.embed(["Load the model."], False)
    print(f"memory with the model loaded: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
    actors = {name: Actor(tenant=tenant, user=User(pk=1), roles=frozenset(roles)) for name, roles in READERS.items()}
    for name, actor in actors.items():
        times = []
        for _ in range(QUERIES + 1):
            query, began = maker.text(6), time.perf_counter()
            found = search.search(actor, query, 10)
            times.append(1000 * (time.perf_counter() - began))
            assert (found.mode, len(found.results)) == ("hybrid", 10), found.warning
        median, p95 = np.percentile(times[1:], [50, 95])
        print(
            f"reads {name}: first {times[0]:.0f} ms, median {median:.0f} ms, p95 {p95:.0f} ms; {knowledge_setup.load()}"
        )
    print(f"memory after searching: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
    for name, actor in actors.items():
        own = search.scope_of(actor, EVERYTHING)
        found = [len({*search.nearest(own, v, 10)} & {*scan.nearest(own, v, 10)}) / 10 for v in maker.vectors(QUERIES)]
        print(f"reads {name}: recall@10 of the exact scan {np.mean(found):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passages", type=int)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    actor, began = knowledge_setup.install(postgres=options.postgres), time.monotonic()
    fill(actor, options.passages)
    print(f"{knowledge_setup.store()}: {options.passages:,} passages in {time.monotonic() - began:.0f} s", flush=True)
    searcher = multiprocessing.get_context("spawn").Process(target=measure)
    searcher.start()
    searcher.join()
    raise SystemExit(searcher.exitcode)


if __name__ == "__main__":
    main()
