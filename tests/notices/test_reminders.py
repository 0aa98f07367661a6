import psycopg
from django.utils import timezone

from flows.models import Question
from flows.notices import digests, reminders
from qadra.core import db
from tests.api import at_once
from tests.graphs import asks, graph, line, node
from tests.notices.conftest import add_hook, settled, window_passes
from tests.services import eventually


def time_passes():
    settled()
    with db.writing():
        Question.objects.exclude(remind_at=None).update(remind_at=timezone.now())
    at_once(*[reminders.remind_due] * 3)
    eventually(lambda: not Question.objects.filter(closed_at=None).exclude(remind_at=None).exists())
    settled()


def test_one_reminder_goes_to_those_who_can_still_act_and_none_if_it_has_closed(mail, admin, member, service):
    add_hook(admin, service, role="finance", with_text=True)
    fin, _, _ = (member(name, "finance") for name in ("fin", "fay", "flo"))
    sign = node("Approval", message="Pay?", role="finance", approvals=2, assignees=["fin", "fay"], remind_seconds=3600)
    flow = admin.save(graph("start>sign:approved>end", sign=sign), name="Bills")
    admin.cancel(admin.run(flow))
    [waiting] = admin.run(flow)["waiting"]
    fin.post(f"/approvals/{waiting['wait_id']}/approve")
    time_passes()
    time_passes()
    [reminder] = [each for each in mail.messages if each["Subject"].startswith("Reminder")]
    assert (reminder["To"], reminder["Subject"]) == ("fay@example.com", "Reminder: an approval still waits: Bills")
    assert f"/inbox/{waiting['wait_id']}/" in reminder.get_content()
    first, again = [each.json() for each in service.requests if each.json()["wait_id"] == waiting["wait_id"]]
    assert (first["event"], again["event"], again["people"]) == ("waiting", "reminder", ["fay"])
    assert "\nFor fay\nPay?\n" in again["text"]


def test_a_batch_is_gathered_for_people_and_a_program_still_hears_of_each(mail, admin, service, monkeypatch):
    monkeypatch.setattr(digests, "WAITS_AT_ONCE", 2)
    add_hook(admin, service, "slack", format="slack"), add_hook(admin, service, "program")
    flow = admin.save(line(node("Map", items="[1, 2, 3, 4, 5, 6]", flow=line(asks(remind_seconds=3600)))), name="Bills")
    execution = admin.until(admin.run(flow), lambda now: len(now["waiting"]) == 6)
    settled()
    admin.answer(execution, wait_id=str(Question.objects.latest("created_at").id), wait=0)
    window_passes()
    time_passes()
    window_passes()
    expected = ["A question waits"] * 2 + ["3 more questions wait"]
    expected += ["Reminder: a question still waits"] * 2 + ["Reminder: 3 more questions still wait"]
    assert [each["Subject"].rpartition(": ")[0] for each in mail.messages] == expected
    assert [each.json()["text"].splitlines()[0].rpartition(": ")[0] for each in service.calls("/slack")] == expected
    events = [each.json() for each in service.calls("/program")]
    assert [each["event"] for each in events] == ["waiting"] * 6 + ["reminder"] * 2 + ["reminders"]
    assert len(events[-1]["wait_ids"]) == 3


def test_a_worker_that_is_killed_as_it_makes_a_reminder_leaves_it_to_be_made_once(servers, service):
    def count(rows):
        return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    servers.env["QADRA_URL"] = "https://qadra.example"
    servers.member("april", "approver")
    servers.quick_json("notice", "add", "chat", f"{service.url}/chat")
    flow = {"name": "asks", "flow_data": line(asks(role="approver", remind_seconds=3600))}
    servers.quick_json("flow", "import", servers.write("asks.json", flow))
    servers.quick_json("trigger", "add", "asks", "once", "--cron", "@yearly", "--as", "april")
    url = servers.env["DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as database, psycopg.connect(url) as blocker:
        doomed = servers.worker()
        database.execute("UPDATE triggers SET next_tick = now()")
        eventually(lambda: count("notice_deliveries WHERE status = 'sent'"))
        # The worker claims the reminder, and then waits here to write its notice.
        blocker.execute("LOCK TABLE notices IN SHARE MODE")
        database.execute("UPDATE flow_questions SET remind_at = now()")
        eventually(lambda: count("pg_locks WHERE NOT granted AND relation = 'notices'::regclass"))
        doomed.kill()
        doomed.wait()
        servers.spawn("worker"), servers.spawn("worker")
        blocker.rollback()
        eventually(lambda: count("notice_deliveries WHERE status = 'sent'") > 1, 90)
        assert (count("notices"), count("flow_questions WHERE remind_at IS NOT NULL")) == (2, 0)
    assert [each.json()["event"] for each in service.requests] == ["waiting", "reminder"]
