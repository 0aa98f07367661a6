"""Someone hears when a flow fails, and hears of a storm in one message."""

import pytest

from flows.notices import addressing, sending
from flows.notices.models import Notice
from tests.api import at_once
from tests.graphs import asks, line, node, sets
from tests.notices.conftest import add_hook, deliveries, settled, window_passes
from tests.notices.test_chat_services import chat  # noqa: F401
from tests.pages.conftest import visit
from tests.privacy import keep_to
from tests.standins.base import Reply
from tests.standins.chat import LOCATIONS
from tests.tools import mailpit
from tests.triggers import conftest as triggers
from tests.triggers.test_schedules import clock  # noqa: F401

FAILS = sets(total="{{ amount + 1 }}")
"""It fails if `amount` is text, with an error that quotes it."""


@pytest.fixture
def real_mail(settings):
    server = mailpit.Mailpit("smtp").start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = mailpit.USER, mailpit.PASSWORD
    settings.DEFAULT_FROM_EMAIL = "Qadra <qadra@example.com>"
    yield server
    server.remove()


def posted(service, path):
    return [request.json() for request in service.calls(path)]


def test_seven_scheduled_runs_fail_and_the_owner_hears_at_once_and_then_in_a_digest(operator, real_mail, clock):  # noqa: F811
    flow = operator.save(line(FAILS), name="Report", title="Report for {{ amount }}")
    trigger = triggers.add(operator, flow, name="mornings", cron="* 1 * * *", input={"amount": "plenty"})
    for minute in range(7):
        clock(f"01:0{minute}:01")
        runs = [operator.rested(each) for each in triggers.started(operator, trigger)]
    settled()
    [first] = real_mail.mails()
    assert (first["To"], first["Subject"]) == ("olive@example.com", "An execution failed: Report")
    for part in ("Report for plenty", runs[0]["error"], "mornings", " UTC.", f"/executions/{runs[0]['id']}/?retry"):
        assert part in first.get_content()
    window_passes()
    _, digest = real_mail.mails()
    assert digest["Subject"] == "6 more failures: Report"
    assert f"- 6: {runs[0]['error']}" in digest.get_content()
    assert f"https://qadra.example/executions/?flow={flow['id']}&status=failed" in digest.get_content()
    assert "Its last 7 runs failed" in visit(operator).get(f"/flows/{flow['id']}/triggers/").words


def test_a_root_counts_once_for_its_failed_children_and_a_cancel_or_a_success_does_not(admin, service):
    add_hook(admin, service, "pager", on=["failure"]), add_hook(admin, service, "chat")
    admin.run(line())
    admin.cancel(admin.run(line(asks())))
    each = node("Map", items="[1, 'one', 'two']", flow=line(FAILS), input={"amount": "{{ item }}"})
    each["data"]["on_item_error"] = "continue"
    execution = admin.run(line(each))
    window_passes()
    [told] = posted(service, "/pager")
    assert (told["kind"], told["failed_items"], told["execution_id"]) == ("items", 2, execution["id"])
    assert told["text"].startswith("2 items failed: ")
    assert '"one"' in told["cause"]
    assert {each["event"] for each in posted(service, "/chat")} <= {"waiting"}


def test_the_cause_and_the_title_go_only_to_those_who_may_see_them(mail, admin, operator, user, service):
    add_hook(admin, service, "pager", on=["failure"])
    add_hook(admin, service, "finance", on=["waiting", "failure"], role="finance", with_text=True)
    flow = operator.save(line(asks(), FAILS), title="Pay {{ amount }}", owners=["ada", "olive", "uma"])
    operator.answer(keep_to(operator, operator.run(flow, {"amount": "PRIVATE"})))
    settled()
    for _ in range(2):
        operator.answer(operator.run(flow, {"amount": "OPEN"}))
    window_passes()
    heard = {name: str(posted(service, f"/{name}")) for name in ("pager", "finance")}
    for message in (each for each in mail.messages if "fail" in each["Subject"]):
        heard[message["To"][:3]] = heard.get(message["To"][:3], "") + message.get_content()
    assert {name for name, text in heard.items() if "PRIVATE" in text} == {"oli"}
    assert {name for name, text in heard.items() if "OPEN" in text} == {"oli", "ada", "pager"}
    assert all('node "n2" failed with the code' in heard[name] for name in ("ada", "uma", "pager", "finance"))


def test_a_failure_whose_owners_cannot_be_reached_goes_to_someone_else_or_is_logged(mail, admin, operator, user):
    def fails_without_address_of(member):
        member.user.email = ""
        member.user.save()
        user.run(flow, {"amount": "x"})
        settled()

    user.run(operator.save(line(FAILS), owners=[]), {"amount": "x"})
    flow = operator.save(line(FAILS))
    for member in (operator, user, admin):
        fails_without_address_of(member)
    unheard, *sent = deliveries(admin)
    assert [each["recipient"] for each in sent] == ["ada", "uma"]
    assert (unheard["recipient"], unheard["status"]) == ("nobody", "dropped")
    assert "no owner, admin or operator has an email address" in unheard["error"]


def test_a_storm_in_many_flows_is_two_messages_that_count_it_all_however_many_workers_look(admin, service):
    add_hook(admin, service, "pager", on=["failure"])
    flows = [admin.save(line(FAILS), name=name) for name in "AB"]
    admin.run(flows[0], {"amount": "first"})
    settled()
    for number in range(5):
        admin.run(flows[0], {"amount": f"order {number}"})
    for amount in ("same", "same", "other"):
        admin.run(flows[1], {"amount": amount})
    at_once(*[lambda: (addressing.address_new(), sending.send_due())] * 4)
    service.replies["/pager"] = [Reply(status=503)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sending, "RETRY_SECONDS", (0,))
        window_passes()
    first, refused, digest = posted(service, "/pager")
    assert (first["event"], digest["event"], digest["count"], refused) == ("failure", "failures", 8, digest)
    counts = [[(cause["count"], cause["is_example"]) for cause in group["causes"]] for group in digest["groups"]]
    assert counts == [[(5, True)], [(2, False), (1, False)]]
    assert digest["text"].startswith("8 more failures in 2 flows\nA: 5 executions failed\n- 5 such as: ")
    assert [each["status"] for each in deliveries(admin)] == ["sent"] * 9


def test_a_trigger_that_cannot_start_is_heard_and_its_caller_floods_nobody(admin, chat):  # noqa: F811
    for name in LOCATIONS:
        admin.post("/notices/hooks", {"name": name, "url": chat.webhook(name), "format": name, "on": ["failure"]})
    hook = triggers.add(admin, admin.save(line(), name="Orders"), input={"n": "{{ body.n + 1 }}"})
    triggers.call(hook | {"secret": "wrong"}, expect=401)
    assert not Notice.objects.exists()
    for _ in range(12):
        triggers.call(hook, {"n": "<!channel> @everyone"}, expect=400)
    window_passes()
    headlines = [post.text.splitlines()[0] for post in chat.posts]
    assert headlines == ["A trigger failed: Orders"] * 4 + ["11 more failures: Orders"] * 4
    for post in chat.posts:
        assert 'the trigger "first" failed: the trigger\'s input' in post.text
        assert not post.mentions
        assert post.text.endswith(f"https://qadra.example/triggers/{hook['id']}/#log")
