"""Finding executions among many: python -m benchmarks.search [100000] [--postgres] [--plans]

Each request goes through the API in this process, as the canvas's list sends it. It is timed at 1,000 executions and
again at the full number, in turns with the plain first page. Then a start's statements are counted, and its search
text is timed against the whole start.
"""

import argparse
import logging
import random
import statistics
import time
from datetime import timedelta
from uuid import UUID, uuid4

from benchmarks import copies, knowledge_setup
from tests.graphs import line, sets

FEW, ROUNDS, FLOWS = 1000, 9, 20
NAMES = ["Müller", "Okafor", "Tanaka", "García", "Novák", "Smith", "Haddad", "Lindqvist", "Rossi", "Nguyen"]
TRADES = ["Logistics", "Foods", "Engineering", "Textiles", "Consulting", "Pharma", "Printing", "Energy"]
DAILY, RARE = UUID(int=1), UUID(int=2)


class Maker:
    """Makes a year of invoices' executions, oldest first. Some failed, some are children, and one in 20 is private."""

    def __init__(self, tenant, total):
        from django.utils import timezone

        from flows.engine.creation import Snapshot
        from qadra.core import members

        self.tenant, self.total, self.made, self.random = tenant, total, 0, random.Random(0)
        self.users = [members.add(tenant, f"user{number}", ["user"]).user for number in range(10)]
        self.graph = line(*(sets(**{f"step{n}": "{{ invoice }}, checked by rule " + str(n)}) for n in range(10)))
        self.flows = [tenant.flows.create(name=f"flow {n}", flow_data=self.graph) for n in range(FLOWS)]
        self.pattern = Snapshot.from_flow(self.flows[0]).build_row({}, tenant=tenant)
        self.began, self.last_root = timezone.now() - timedelta(days=365), None

    def input(self, number):
        pick = self.random
        return {
            "invoice": f"INV-{number:06}",
            "supplier": f"{pick.choice(NAMES)} {pick.choice(TRADES)} GmbH",
            "email": f"accounts{pick.randrange(5000)}@example.com",
            "amount": round(pick.uniform(10, 20_000), 2),
            "lines": [{"sku": f"SKU-{pick.randrange(99_999)}", "count": pick.randrange(1, 50)} for _ in range(3)],
            "note": " ".join(f"word{int(pick.paretovariate(0.3)) % 20_000}" for _ in range(25)),
        }

    def execution(self, number):
        """Return the columns in which one execution differs from the next."""
        flow, input, draw = self.random.choice(self.flows), self.input(number), self.random.random
        id, at = uuid4(), self.began + timedelta(days=365 * number / self.total)
        state = input | {f"step{n}": f"{input['invoice']}, checked by rule {n}" for n in range(10)}
        trigger = (RARE, "rare") if number < 20 else (DAILY, "daily") if draw() < 0.3 else (None, "")
        is_child = number > 100 and draw() < 0.3
        self.last_root = self.last_root if is_child else id
        return {
            "id": id,
            "root_id": self.last_root,
            "parent_id": self.last_root if is_child else None,
            "flow_id": flow.id,
            "flow_name": flow.name,
            "started_by_id": self.random.choice(self.users).pk,
            "title": f"Invoice {input['invoice']}",
            "input": input,
            "state": state,
            "output": state,
            "status": "failed" if draw() < 0.03 else "completed",
            "failed_items": int(draw() < 0.002),
            "created_at": at,
            "started_at": at,
            "completed_at": at,
            "trigger_id": trigger[0],
            "trigger_name": trigger[1],
        }

    def fill(self, count):
        from django.db import connection, transaction

        from flows.graph import search_text
        from flows.models import SearchText
        from flows.services import provenance

        while self.made < count:
            rows = [self.execution(self.made + place) for place in range(min(5000, count - self.made))]
            self.made += len(rows)
            texts = [
                {
                    "execution_id": row["id"],
                    "created_at": row["created_at"],
                    "text": search_text.of(row["title"], row["input"]),
                }
                for row in rows
            ]
            with transaction.atomic():
                copies.insert(self.pattern, rows)
                copies.insert(SearchText(tenant_id=self.tenant.id), texts)
                provenance.record([row["id"] for row in rows[19::20]], [provenance.owner(self.users[0].pk)])
        if connection.vendor == "postgresql":
            connection.cursor().execute("VACUUM ANALYZE")


def requests(maker):
    """Each is who asks, and their query."""
    day, flow = maker.began.date() + timedelta(days=1), maker.flows[0].id
    return {
        "first page": ("operator", ""),
        "rare word": ("operator", "search=inv-000042"),
        "common word": ("operator", "search=gmbh"),
        "two words": ("operator", "search=muller+pharma"),
        "no match": ("operator", "search=zeppelin"),
        "no match, completed": ("operator", "search=zeppelin&status=completed"),
        "no match, one flow": ("operator", f"search=zeppelin&flow={flow}"),
        "no match, a user's own": ("user", "search=zeppelin"),
        "common word, none paused": ("operator", "search=gmbh&status=paused"),
        "common word, rare trigger": ("operator", f"search=gmbh&trigger={RARE}"),
        "one day": ("operator", f"since={day}&before={day + timedelta(days=1)}"),
        "common trigger": ("operator", f"trigger={DAILY}"),
        "rare trigger": ("operator", f"trigger={RARE}"),
        "rare trigger, by name": ("operator", "trigger=rare"),
        "failed items": ("operator", "has_failed_items=true"),
    }


def measure(clients, wanted, *, plans):
    """Gives each request's median, in milliseconds."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times = {name: [] for name in wanted}
    for _ in range(ROUNDS):
        for name, (who, query) in wanted.items():
            began = time.perf_counter()
            clients[who].get(f"/flows/executions?detail=brief&children=false&{query}")
            times[name].append(1000 * (time.perf_counter() - began))
    for name, (who, query) in wanted.items() if plans else ():
        with CaptureQueriesContext(connection) as sent:
            clients[who].get(f"/flows/executions?detail=brief&children=false&{query}")
        slowest = max((each for each in sent if "ORDER BY" in each["sql"]), key=lambda each: float(each["time"]))["sql"]
        with connection.cursor() as cursor:
            cursor.execute(f"EXPLAIN {'QUERY PLAN' if connection.vendor == 'sqlite' else 'ANALYZE'} {slowest}")
            print(name, *(str(row[-1])[:150] for row in cursor.fetchall()), sep="\n    ")
    return {name: statistics.median(each) for name, each in times.items()}


def measure_start(actor, maker):
    from flows.graph import search_text
    from flows.services import executions
    from tests.production.test_query_counts import statements

    flow, whole, text = maker.flows[0], [], []
    for name, input in (("with no search text", {}), ("with one", maker.input(0))):
        with statements() as sent:
            executions.start(actor, flow, input)
        print(f"statements of a start {name}: {len(sent)}")
    for number in range(200):
        input, began = maker.input(number), time.perf_counter()
        executions.start(actor, flow, input)
        whole.append((started := time.perf_counter()) - began)
        search_text.of("", input)
        text.append(time.perf_counter() - started)
    print(f"making the search text is {statistics.median(text) / statistics.median(whole):.1%} of a start")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executions", type=int, nargs="?", default=100_000)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--plans", action="store_true", help="print the plan of each request's slowest sorted query")
    options = parser.parse_args()
    actor = knowledge_setup.install(postgres=options.postgres)
    from django.conf import settings
    from django.db import connection

    from qadra.core import members, tokens
    from tests.api import Api

    settings.ALLOWED_HOSTS = ["testserver"]
    logging.disable(logging.INFO)
    maker = Maker(actor.tenant, options.executions)
    asking = {
        "operator": members.add(actor.tenant, "olive", ["operator"]),
        "user": members.named(actor.tenant, "user1"),
    }
    clients = {who: Api(tokens.create(member)[1]) for who, member in asking.items()}
    maker.fill(FEW)
    few = measure(clients, requests(maker), plans=False)
    maker.fill(options.executions)
    many = measure(clients, requests(maker), plans=options.plans)
    print(f"{connection.display_name}, {options.executions:,} executions; {knowledge_setup.load()}")
    print(f"{'':28}{'ms':>8}{'x first page':>14}{f'x at {FEW:,}':>12}")
    for name, taken in many.items():
        print(f"{name:28}{taken:8.1f}{taken / many['first page']:14.1f}{taken / few[name]:12.1f}")
    measure_start(actor, maker)


if __name__ == "__main__":
    main()
