import math
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from qadra.core.commands import Command as BaseCommand
from qadra.core.errors import Invalid
from qadra.operations import retention


class Command(BaseCommand):
    help = "Delete every tenant's executions, runs and conversations that finished long ago."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=float, default=settings.QADRA_KEEP_DAYS, help="default: QADRA_KEEP_DAYS")
        parser.add_argument("--json", action="store_true", help="write one JSON value to standard output")

    def handle(self, *, days: float, **options: Any) -> None:
        if not 0 < days < math.inf:
            raise Invalid("say how long to keep them, with a positive --days or QADRA_KEEP_DAYS")
        counts = dict.fromkeys(retention.KINDS, 0)
        for kind, count in retention.prune(days):
            counts[kind] += count
        self.report(counts, "Deleted " + ", ".join(f"{kind.replace('_', ' ')}: {n}" for kind, n in counts.items()))
