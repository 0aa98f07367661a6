"""The inbox when much waits: python -m benchmarks.inbox [--postgres] [--plans]

Two installations are made, one with 50 open questions among 1,000 executions and one with 5,000 among 100,000. Each
has a process of its own, and they take turns at each page. All the questions wait for the member who asks.
"""

import argparse
import logging
import multiprocessing
import random
import statistics
import time
from datetime import timedelta

from benchmarks import knowledge_setup
from tests.graphs import line, sets

SIZES = {"few": 1, "many": 100}
"""In thousands of executions."""
ROUNDS = 7
PAGES = {
    "the list": "/inbox/",
    "a page of 100": "/inbox/?size=100",
    "its last page": "/inbox/?page={last}",
    "a search that matches all": "/inbox/?search=invoice",
    "a search for one": "/inbox/?search=INV-000020",
    "a search without its accent": "/inbox/?search=muller",
    "a filter": "/inbox/?kind=approval&role=finance",
    "the top bar's count": "/inbox/count/",
    "Decided": "/inbox/decided/",
    "a search of Decided": "/inbox/decided/?search=INV-000021",
}
SUPPLIERS = ["Müller", "Okafor", "Tanaka", "García", "Novák", "Smith", "Haddad", "Lindqvist", "Rossi", "Nguyen"]


class Maker:
    """Makes invoices' executions, each with one question or approval. One in 20 waits, and the rest were decided.

    Ten people took turns at those, so the member who asks decided a tenth. One item in ten draws on a connection that
    is closed to some, so who may see it has to be checked.
    """

    def __init__(self, tenant):
        from qadra.core import members

        self.tenant, self.random = tenant, random.Random(0)
        self.people = [members.add(tenant, f"user{n}", ["finance", "approver"]).user for n in range(10)]
        self.starter = members.add(tenant, "olive", ["operator"]).user
        self.graph = line(*(sets(**{f"step{n}": "{{ invoice }}, checked by rule " + str(n)}) for n in range(10)))
        self.flows = [tenant.flows.create(name=f"flow {n}", flow_data=self.graph) for n in range(20)]
        self.connection = tenant.connections.create(name="ledger", kind="http", roles=["finance"])

    def rows(self, number, at, *, is_open):
        from approvals.models import Approval, Decision
        from flows.engine.creation import Snapshot
        from flows.models import Provenance, Question

        flow, invoice, draw = self.random.choice(self.flows), f"INV-{number:06}", self.random.random
        supplier, person = self.random.choice(SUPPLIERS), self.people[number // 2 % 10]
        snapshot = Snapshot(name=flow.name, flow_data=self.graph, flow_id=flow.id)
        execution = snapshot.build_row({"invoice": invoice}, tenant=self.tenant, started_by=self.starter)
        execution.title, execution.triggered_by, execution.created_at = f"{supplier}, {invoice}", "olive", at
        execution.status = "paused" if is_open else "completed"
        yield execution

        prompt = f"Pay invoice **{invoice}**?\n\n{supplier} asks for {draw() * 9000:.2f} euros. " + "Check it. " * 20
        shared = {"tenant": self.tenant, "execution": execution, "node_id": "sign", "role": "finance", "created_at": at}
        is_approval = draw() < 0.7
        question = Question(
            **shared,
            root_id=execution.id,
            lineage=[[str(execution.id), "sign"]],
            kind="approval" if is_approval else "input",
            prompt=prompt,
            prompt_values=[[14, 24]],
            fields=[] if is_approval else [{"name": "note", "type": "string"}],
            **{} if is_open else {"closed_at": at, "answered_by": person.username, "answer_seq": 3},
        )
        yield question
        if draw() < 0.1:
            yield Provenance(subject_id=question.id, kind="connection", value=str(self.connection.pk))
        yield Provenance(subject_id=execution.id, kind="untrusted", value='the webhook "invoices"')
        if is_approval:
            made = {"decided_by": person.username, "decided_at": at}
            settled = {} if is_open else {"recorded_status": "approved", **made}
            asked = {"reason": prompt, "details": {"supplier": supplier}, "requested_by": "olive"}
            yield Approval(id=question.id, requester=self.starter, **shared, **asked, **settled)
            if not is_open:
                yield Decision(approval_id=question.id, user=person, status="approved", **made)

    def fill(self, thousands):
        """Makes the first thousand, and has the database copy them."""
        from django.db import connection, transaction
        from django.utils import timezone

        from approvals.models import Approval, Decision
        from flows.models import Execution, Provenance, Question

        for model in (Execution, Question, Approval):
            model._meta.get_field("created_at").auto_now_add = False
        began = timezone.now() - timedelta(days=thousands)
        made = [row for n in range(1000) for row in self.rows(n, began + timedelta(minutes=n), is_open=n % 20 == 0)]
        with transaction.atomic(), connection.cursor() as cursor:
            for model in (Execution, Question, Provenance, Approval, Decision):
                model.objects.bulk_create(row for row in made if isinstance(row, model))
                cursor.execute(copying(model, thousands - 1, connection.vendor))
        if connection.vendor == "postgresql":
            connection.cursor().execute("VACUUM ANALYZE")


def copying(model, copies, vendor):
    """Gives a statement that copies a table's rows. Copy N is N days later, and has N in its ids and its invoices."""
    digits, is_sqlite = "substr(CAST(1000 + n AS text), 2)", vendor == "sqlite"

    def changed(field):
        column, kind = f'"{field.column}"', getattr(field, "target_field", field).get_internal_type()
        if kind == "UUIDField" and field.name not in ("tenant", "flow"):
            start = f"substr(CAST({column} AS text), 1, {24 if is_sqlite else 28})"
            return f"CAST({start} || '00000' || {digits} AS {'text' if is_sqlite else 'uuid'})"
        if kind == "DateTimeField":
            return f"datetime({column}, n || ' days')" if is_sqlite else f"{column} + n * interval '1 day'"
        if field.name in ("title", "prompt", "reason"):
            return f"replace({column}, 'INV-000', 'INV-' || {digits})"
        return column

    table, fields = (
        model._meta.db_table,
        [each for each in model._meta.concrete_fields if each != model._meta.auto_field],
    )
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"""
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {copies})
        INSERT INTO {table} ({columns})
        SELECT {", ".join(map(changed, fields))} FROM numbers CROSS JOIN {table} WHERE n <= {copies}"""


def explain(browser, path):
    """Gives the time and the plan of each of a page's statements that takes 5 ms or more."""
    from django.db import connection

    def run(send, sql, parameters, *rest):
        if sql.lstrip("(").startswith("SELECT"):
            sent.append((sql, parameters))
        return send(sql, parameters, *rest)

    sent, lines = [], []
    with connection.execute_wrapper(run):
        browser.get(path)
    with connection.cursor() as cursor:
        for sql, parameters in sent:
            began = time.perf_counter()
            cursor.execute(sql, parameters)
            cursor.fetchall()
            if (taken := 1000 * (time.perf_counter() - began)) >= 5:
                cursor.execute(
                    f"EXPLAIN {'QUERY PLAN' if connection.vendor == 'sqlite' else 'ANALYZE'} {sql}", parameters
                )
                lines += [f"  {taken:.0f} ms: {sql[:100]}", *(f"    {row[-1][:150]}" for row in cursor.fetchall())]
    return "\n".join(lines)


def serve(pipe, size, postgres):
    """Makes an installation, and then answers each message, which names a page to time or to explain."""
    actor = knowledge_setup.install(postgres=postgres)
    from django.conf import settings
    from django.db import connection
    from django.test import Client

    logging.disable(logging.INFO)
    settings.ALLOWED_HOSTS = ["testserver"]
    maker, browser = Maker(actor.tenant), Client()
    maker.fill(size)
    browser.force_login(maker.people[0])
    pipe.send(connection.display_name)
    for path, is_explained in iter(pipe.recv, None):
        path = path.format(last=2 * size)
        began, cpu = time.perf_counter(), time.process_time()
        assert browser.get(path).status_code == 200, path
        taken = (1000 * (time.perf_counter() - began), 1000 * (time.process_time() - cpu))
        pipe.send(explain(browser, path) if is_explained else taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--plans", action="store_true", help="print the plans of the slow statements")
    options = parser.parse_args()
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, size in SIZES.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, size, options.postgres)).start()
        theirs.close()

    def ask(name, path, *, is_explained=False):
        pipes[name].send((path, is_explained))
        return pipes[name].recv()

    [database] = {pipe.recv() for pipe in pipes.values()}
    print(f"{database}; {knowledge_setup.load()}. Medians in ms, with this process's CPU time in brackets.")
    print(f"{'':28}{'50 of 1,000':>18}{'5,000 of 100,000':>18}{'ratio':>8}")
    for label, path in PAGES.items():
        rounds = [[ask(name, path) for name in SIZES] for _ in range(ROUNDS)]
        few, many = ([*map(statistics.median, zip(*each, strict=True))] for each in zip(*rounds, strict=True))
        figures = "".join(f"{wall:.1f} ({cpu:.1f})".rjust(18) for wall, cpu in (few, many))
        print(f"{label:28}{figures}{many[0] / few[0]:8.1f}", flush=True)
        if options.plans:
            print(ask("many", path, is_explained=True))
    for pipe in pipes.values():
        pipe.send(None)


if __name__ == "__main__":
    main()
