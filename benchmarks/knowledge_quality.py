"""nDCG@10 of search on SciFact, and the recall of a collection that holds 1% of it.

python -m benchmarks.knowledge_quality PATH [--postgres] [--split train]
"""

import argparse
import csv
import hashlib
import json
import math
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import knowledge_setup

SMALL = "small"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with corpus.jsonl, queries.jsonl and qrels/")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--vectors", type=Path, help="a file that keeps the corpus's vectors for the next run")
    parser.add_argument("--share", type=float, nargs="+", help="keyword shares to try, in place of the default")
    options = parser.parse_args()
    actor = knowledge_setup.install(postgres=options.postgres)

    from django.conf import settings
    from django.test import override_settings

    from knowledge import search

    if options.vectors:
        remember_vectors(options.vectors)
    began = time.monotonic()
    add_corpus(options.data / "corpus.jsonl")
    print(f"{knowledge_setup.store()}, {settings.QADRA_EMBEDDING_MODEL}: added in {time.monotonic() - began:.0f} s")
    judged = read_judgements(options.data, options.split)

    def measure(mode):
        scores = []
        for query, relevant in judged:
            found = search.search(actor, query, 10)
            assert (found.mode, found.warning) == (mode, None), found.warning
            scores.append(ndcg([hit.source for hit in found.results], relevant))
        return f"nDCG@10 {statistics.mean(scores):.4f} on {len(scores)} {options.split} queries"

    for share in options.share or [search.KEYWORD_SHARE]:
        search.KEYWORD_SHARE = share
        print(f"hybrid, keyword share {share}: {measure('hybrid')}", flush=True)
    with override_settings(QADRA_EMBEDDING_MODEL="off"):
        print(f"keywords alone: {measure('keyword')}")
    measure_small_collection(actor, [query for query, _ in judged])


def add_corpus(path):
    """Every hundredth document goes in a collection of its own, and also in a tenant that holds nothing else."""
    from django.core.management import call_command

    lines = path.read_bytes().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        small, rest = Path(folder, "small.jsonl"), Path(folder, "rest.jsonl")
        small.write_bytes(b"\n".join(lines[::100]))
        rest.write_bytes(b"\n".join(line for number, line in enumerate(lines) if number % 100))
        call_command("knowledge", "add", str(rest))
        call_command("knowledge", "add", str(small), "--collection", SMALL)
        call_command("knowledge", "add", str(small), "--tenant", SMALL)


def measure_small_collection(actor, queries):
    """Recall is the share of the ten best passages of the tenant that holds nothing else."""
    from knowledge import access, public
    from qadra.core import members

    alone, inside, afterwards = members.actor_named(SMALL), [], []
    for query in queries:
        best = {hit.text for hit in public.search(alone, query).results}
        found = {hit.text for hit in public.search(actor, query, collection=SMALL).results}
        filtered = [hit.text for hit in public.search(actor, query, 100).results if hit.collection == SMALL]
        inside.append(len(best & found) / len(best))
        afterwards.append(len(best.intersection(filtered[:10])) / len(best))
    audiences = access.audiences_of(actor)
    size, total = (
        sum(each.passages for each in audiences if each.collection == SMALL),
        sum(each.passages for each in audiences),
    )
    print(f"a collection of {size} of the {total:,} passages: recall@10 {statistics.mean(inside):.3f}")
    print(f"filtering the best 100 of all collections instead: recall@10 {statistics.mean(afterwards):.3f}")


def read_judgements(folder, split):
    queries = {row["_id"]: row["text"] for row in map(json.loads, (folder / "queries.jsonl").read_bytes().splitlines())}
    relevant = defaultdict(set)
    for row in csv.DictReader((folder / "qrels" / f"{split}.tsv").read_text().splitlines(), delimiter="\t"):
        if int(row["score"]):
            relevant[row["query-id"]].add(row["corpus-id"])
    return [(queries[query_id], sources) for query_id, sources in relevant.items()]


def ndcg(sources, relevant):
    """A document's second passage takes up a place and earns nothing."""
    gain = sum(1 / math.log2(sources.index(source) + 2) for source in relevant if source in sources)
    return gain / sum(1 / math.log2(place + 2) for place in range(min(len(relevant), 10)))


def remember_vectors(path):
    """Keyed by the model and the exact text, so a change to either embeds afresh."""
    from knowledge.index import embedding

    kept, embed = sqlite3.connect(path, timeout=60), embedding.embed
    kept.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def one(text, is_query):
        key = hashlib.sha256(f"{embedding.model_name()}\n{'?' * is_query}{text}".encode()).digest()
        if row := kept.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
            return np.frombuffer(row[0], np.float32)
        [vector] = embed([text], is_query=is_query)
        with kept:
            kept.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
        return vector

    embedding.embed = lambda texts, is_query=False: np.array([one(text, is_query) for text in texts])


if __name__ == "__main__":
    main()
