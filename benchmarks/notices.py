"""What a storm of failures costs: python -m benchmarks.notices [--postgres]

Twenty flows fail, each time with an error of its own wording, and one webhook hears of it. The executions are stored
as failed and not run, so the times are those of the notices alone.
"""

import argparse
import os
import time

from benchmarks import knowledge_setup
from tests.graphs import line
from tests.standins.service import Service

SIZES = (1000, 10_000)


def failed_executions(tenant, count):
    from flows.engine.creation import Snapshot
    from flows.models import Execution

    flows = [tenant.flows.create(name=f"flow {number}", flow_data=line()) for number in range(20)]
    snapshots = [Snapshot(name=flow.name, flow_data=flow.flow_data, flow_id=flow.id) for flow in flows]
    failed = {"tenant": tenant, "status": "failed", "error_code": "invalid"}
    rows = (snapshots[n % 20].build_row({}, error=f'node "end": no order {n}', **failed) for n in range(count))
    return Execution.objects.bulk_create(rows)


def storm(count, service):
    """Returns the processor time that each stage takes, which includes SQLite's and not PostgreSQL's."""
    from django.utils import timezone

    from flows.engine.progress import Progress
    from flows.notices import addressing, outbox, sending, webhooks
    from flows.notices.models import Delivery
    from flows.notices.schemas import NewHook
    from qadra.core import db, members
    from qadra.core.actors import Actor

    tenant = members.tenant_named(f"storm-{count}", create=True)
    webhooks.add(Actor.system(tenant), NewHook(name="pager", url=f"{service.url}/{count}", on=["failure"]))
    ended = [(row.id, Progress.from_checkpoint(row)) for row in failed_executions(tenant, count)]

    def record():
        with db.writing():
            for execution_id, progress in ended:
                outbox.announce_end(execution_id, progress, failed_items=0)

    def address():
        while addressing.address_new():
            pass

    def send():
        Delivery.objects.exclude(due=None).update(due=timezone.now())
        sending.send_due()

    seconds = {}
    for stage in (record, address, send):
        began = time.process_time()
        stage()
        seconds[stage.__name__] = time.process_time() - began
    assert sorted(call.json().get("count", 1) for call in service.calls(f"/{count}")) == [1, count - 1]
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    os.environ.update(QADRA_URL="https://qadra.example", QADRA_HTTP_ALLOW="127.0.0.1")
    knowledge_setup.install(postgres=parser.parse_args().postgres)
    with Service() as service:
        storm(2, service)  # which loads the HTTP client
        few, many = (storm(count, service) for count in SIZES)
    print(f"{SIZES[0]:,} and {SIZES[1]:,} failures, two messages each; {knowledge_setup.load()}")
    for stage in few:
        print(f"{stage:8} {few[stage]:6.2f} s {many[stage]:6.2f} s  x{many[stage] / few[stage]:.1f}")


if __name__ == "__main__":
    main()
