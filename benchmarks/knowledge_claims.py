"""Accuracy and macro-F1 of claim validation by QADRA_MODEL: python -m benchmarks.knowledge_claims PATH [--sample N]"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from benchmarks import knowledge_setup

LABELS = ("SUPPORTED", "CONTRADICTED", "NOT_MENTIONED")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with claim_pairs_dev.jsonl and claim_pairs_train.jsonl")
    parser.add_argument("--split", choices=["dev", "train"], default="dev")
    parser.add_argument("--sample", type=int, help="so many pairs, drawn with a fixed seed")
    options = parser.parse_args()
    actor = knowledge_setup.install(postgres=False)

    from django.conf import settings

    from knowledge import claims
    from qadra.core import eventloop
    from qadra.llm.calls import ModelCalls
    from qadra.llm.metering import Spender

    pairs = list(map(json.loads, (options.data / f"claim_pairs_{options.split}.jsonl").read_bytes().splitlines()))
    pairs = random.Random(0).sample(pairs, options.sample) if options.sample else pairs
    labelled, notes, calls = [], Counter(), ModelCalls(Spender.of(actor))
    for pair in pairs:
        evidence = claims.gather(actor, [pair["claim"]], [pair["title"], *pair["sentences"]])
        [verdict] = eventloop.submit(claims.judge([pair["claim"]], evidence, calls.complete)).result().claims
        labelled.append((pair["label"], verdict.label))
        notes.update(filter(None, [verdict.note]))
    print(f"{settings.QADRA_MODEL} on {len(pairs)} {options.split} pairs: {scores(labelled)}")
    print(f"always SUPPORTED, on the same pairs: {scores([(truth, 'SUPPORTED') for truth, _ in labelled])}")
    for (truth, said), count in sorted(Counter(labelled).items()):
        print(f"{count:5} {truth} labelled {said}")
    for note, count in notes.most_common():
        print(f"{count:5} {note}")


def scores(labelled):
    right = Counter(truth for truth, said in labelled if truth == said)
    either = Counter(label for pair in labelled for label in pair)
    macro_f1 = sum(2 * right[label] / max(either[label], 1) for label in LABELS) / len(LABELS)
    return f"accuracy {right.total() / len(labelled):.3f}, macro-F1 {macro_f1:.3f}"


if __name__ == "__main__":
    main()
