"""What the knowledge page's floor on similarity keeps and drops: python -m benchmarks.knowledge_nonsense PATH"""

import argparse
import json
import random
import string
from pathlib import Path

from benchmarks import knowledge_setup
from benchmarks.knowledge_quality import read_judgements

CLAIMS, NONSENSE = 120, 100
MASHED = ["asdfghjkl", "xyzzy plugh", "qwertyuiop", "zzzzzz", "blorf wibble snarg", "xqzt vbnm", "lkjhg poiuy"]
RULES_BY_PARAPHRASE = {
    "vacation allowance": "Staff get 25 days of paid holiday a year.",
    "money back": "Refunds are paid within 14 days of the return.",
    "extra compensation": "The bonus is paid in March.",
    "new computer": "Laptops are replaced every three years.",
    "sick leave": "If you are ill, tell your manager before ten.",
    "travel expenses": "Trains are booked in second class, and hotels up to 120 a night.",
    "cancel contract": "Either side may end this agreement with 30 days' notice.",
    "postgres out of space": "Restart the database when its disk is full.",
    "shipping time": "Parcels leave the warehouse within two working days.",
    "parental leave": "Mothers and fathers get 16 weeks off after a birth.",
    "locked out": "Reset your password at the sign-in page.",
    "business hours": "The office opens at eight and closes at six.",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="SciFact's folder")
    folder, chance = parser.parse_args().data, random.Random(1)
    actor = knowledge_setup.install(postgres=False)

    from knowledge import documents, search
    from knowledge.selection import Placement, Selection

    def add(collection, source, text, title=""):
        content = documents.Content.of_text(text, source=source, title=title)
        documents.add_text(actor, content, None, Placement(collection=collection))

    def found(collection, query, drop_noise):
        hits = search.search(actor, query, selection=Selection(collection=collection), drop_noise=drop_noise)
        return {hit.source for hit in hits.results}

    def report(name, collection, queries):
        """Each query comes with the sources that it should find. With none, any hit counts."""
        without, with_floor = (
            sum(
                any(not wanted or each in wanted for each in found(collection, query, drop))
                for query, wanted in queries
            )
            for drop in (False, True)
        )
        print(f"{name}: of {len(queries)}, {without} found without the floor and {with_floor} with it", flush=True)

    claims = chance.sample(read_judgements(folder, "train"), CLAIMS)
    evidence = set().union(*(sources for _, sources in claims))
    for row in map(json.loads, (folder / "corpus.jsonl").read_bytes().splitlines()):
        if row["_id"] in evidence:
            add("abstracts", row["_id"], row["text"], row["title"])
    rules = [(paraphrase, {str(number)}) for number, paraphrase in enumerate(RULES_BY_PARAPHRASE)]
    for number, rule in enumerate(RULES_BY_PARAPHRASE.values()):
        add("rules", str(number), rule)
    nonsense = [(query, None) for query in [*MASHED, *(random_words(chance) for _ in range(NONSENSE - len(MASHED)))]]
    report(f"claims, among {len(evidence)} abstracts", "abstracts", claims)
    report("paraphrases of office rules", "rules", rules)
    report("nonsense, among the abstracts", "abstracts", nonsense)
    report("nonsense, among the rules", "rules", nonsense)


def random_words(chance):
    lengths = [chance.randint(4, 9) for _ in range(chance.randint(1, 3))]
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=length)) for length in lengths)


if __name__ == "__main__":
    main()
