import json
from datetime import datetime, timedelta

import psycopg

from tests.graphs import line
from tests.services import eventually
from tests.triggers.dovecot import dovecot, mail

MAILS = 40


def test_three_workers_that_are_killed_give_one_execution_for_each_tick_and_each_mail(servers):
    def three_workers():
        workers = [servers.spawn("worker") for _ in range(3)]
        eventually(lambda: all("is ready" in worker.log.read_text() for worker in workers), 90)
        return workers

    def executions():
        rows = database.execute("SELECT input::json->>'tick', status FROM flow_executions ORDER BY 1")
        return [(datetime.fromisoformat(tick), status) for tick, status in rows if tick]

    def mails():
        query = "SELECT input::text FROM flow_executions WHERE input::json->>'tick' IS NULL"
        return [json.loads(given) for (given,) in database.execute(query)]

    def three_more_ticks():
        soon = datetime.now().astimezone() + timedelta(seconds=2)
        eventually(lambda: any(tick > soon for tick, _ in executions()))

    with psycopg.connect(servers.env["DATABASE_URL"], autocommit=True) as database:
        servers.env["QADRA_LEASE_SECONDS"] = "2"
        servers.member("bot", "user")
        servers.quick_json("flow", "import", servers.write("beat.json", {"name": "beat", "flow_data": line()}))
        account = dovecot().account()
        account.deliver(*(mail(f"{number:02}", attachments=[("a.txt", bytes(number))]) for number in range(MAILS)))
        servers.quick_json("connection", "add", "desk", account.url())
        workers = three_workers()
        each_second = ["--cron", "* * * * * *", "--as", "bot", "--input", '{"tick": "{{ tick }}"}']
        first = datetime.fromisoformat(servers.quick_json("trigger", "add", "beat", "s", *each_second)["next_ticks"][0])
        three_more_ticks()
        servers.quick_json("trigger", "add", "beat", "m", "--mailbox", "desk", "--as", "bot", "--include-existing")
        eventually(mails)
        for worker in workers:
            worker.kill()
        three_workers()
        three_more_ticks()
        servers.quick_json("trigger", "pause", "beat", "s")
        eventually(lambda: all(status == "completed" for _, status in executions()))
        ticks = [tick for tick, _ in executions()]
        eventually(lambda: any(each["subject"] == str(MAILS - 1) for each in mails()))
        taken = sorted((int(each["subject"]), each["attachments"][0]["size"]) for each in mails())
    assert taken == [(number, number) for number in range(MAILS)]
    assert len(ticks) >= 6
    assert ticks == [first + timedelta(seconds=place) for place in range(len(ticks))]
