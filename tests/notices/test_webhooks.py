import hmac

import pytest
from django.utils import timezone

from flows.notices import addressing, sending
from flows.notices.models import Delivery, Hook
from qadra.core import periodic
from tests.api import at_once
from tests.graphs import asks, line
from tests.notices.conftest import add_hook, deliveries, settled
from tests.pages.conftest import visit
from tests.services import eventually
from tests.standins.base import Reply


def test_a_webhook_gets_a_signed_link_and_the_text_only_if_it_is_for_the_role(admin, outsider, member, service):
    member("fin", "finance")
    hook = add_hook(admin, service)
    add_hook(admin, service, "finance", role="finance", with_text=True)
    add_hook(admin, service, "legal", role="legal", with_text=True)
    add_hook(outsider, service, "foreign")
    [waiting] = admin.run(line(asks(prompt="Pay <!channel> 900?", role="finance")))["waiting"]
    settled()
    assert sorted(request.path for request in service.requests) == ["/chat", "/finance"]
    [plain], [full] = service.calls("/chat"), service.calls("/finance")
    assert plain.json()["url"] == f"https://qadra.example/inbox/{waiting['wait_id']}/"
    assert (plain.json()["people"], plain.json()["prompt"]) == (["fin"], None)
    assert b"Pay" not in plain.body
    signature = hmac.new(hook["signing_secret"].encode(), plain.body, "sha256").hexdigest()
    assert plain.headers["X-Hub-Signature-256"] == f"sha256={signature}"
    assert full.json()["prompt"] == "Pay <!channel> 900?"
    assert "Pay &lt;!channel&gt; 900?" in full.json()["text"]


def test_a_delivery_is_retried_under_one_id_until_it_is_taken_refused_or_out_of_attempts(admin, service, quick_retries):
    for name, statuses in {"flaky": [503, 429], "gone": [410], "down": [500] * 9}.items():
        add_hook(admin, service, name)
        service.replies[f"/{name}"] = [Reply(status=status) for status in statuses]
    admin.run(line(asks()))
    settled()
    outcomes = {each["recipient"]: (each["status"], each["attempts"]) for each in deliveries(admin)}
    assert outcomes == {"flaky": ("sent", 3), "gone": ("failed", 1), "down": ("failed", 3)}
    assert len({request.headers["Idempotency-Key"] for request in service.calls("/flaky")}) == 1


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed_and_fails_the_delivery(admin, service, status):
    add_hook(admin, service)
    service.replies["/chat"] = [Reply(status=status, headers={"Location": "/login"})]
    admin.run(line(asks()))
    settled()
    [delivery] = deliveries(admin)
    assert (delivery["status"], [request.path for request in service.requests]) == ("failed", ["/chat"])
    assert f"answered {status}, a redirect" in delivery["error"]


def test_a_receiver_that_hangs_holds_up_neither_the_execution_nor_another_receiver(admin, service):
    add_hook(admin, service, "held"), add_hook(admin, service, "quick")
    execution = admin.run(line(asks()))
    periodic.run_soon(addressing.address_new)
    service.wait_for("/held"), service.wait_for("/quick")
    assert admin.answer(execution)["status"] == "completed"
    service.gate.set()
    settled()


def test_a_retry_is_dropped_once_the_question_is_answered(admin, service):
    add_hook(admin, service)
    service.replies["/chat"] = [Reply(status=503)]
    execution = admin.run(line(asks()))
    periodic.run_soon(addressing.address_new)
    eventually(lambda: any(each["error"] for each in deliveries(admin)))
    admin.answer(execution)
    Delivery.objects.update(due=timezone.now())
    sending.send_due()
    settled()
    assert (deliveries(admin)[0]["status"], len(service.requests)) == ("dropped", 1)


def test_however_many_workers_look_each_is_sent_once(admin, service):
    add_hook(admin, service)
    flow = admin.save(line(asks()))
    for _ in range(4):
        admin.run(flow)
    at_once(*[lambda: (addressing.address_new(), sending.send_due())] * 4)
    settled()
    assert len(service.requests) == len({request.json()["wait_id"] for request in service.requests}) == 4


def test_a_private_address_is_refused_unless_it_is_allowed(admin, service, settings):
    hook = add_hook(admin, service)
    admin.post(f"/notices/hooks/{hook['id']}/test")
    settings.QADRA_HTTP_ALLOW = []
    assert "QADRA_HTTP_ALLOW" in admin.post(f"/notices/hooks/{hook['id']}/test", expect=502)["message"]
    assert len(service.requests) == 1


def test_webhooks_are_for_the_tenants_admins_and_their_urls_stay_secret(admin, operator, outsider, service):
    hook = add_hook(admin, service, url=f"{service.url}/T0KEN")
    path = f"/notices/hooks/{hook['id']}"
    assert "T0KEN" not in f"{hook}{admin.get(path)}{Hook.objects.values().get()}"
    assert "signing_secret" not in admin.get(path)
    add_hook(operator, service, "other", expect=403)
    operator.get("/notices/deliveries", expect=403)
    for stranger, status in ((operator, 403), (outsider, 404)):
        for method, ending in (("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/test")):
            stranger.call(method, path + ending, {}, expect=status)
    admin.run(line(asks()))
    settled()
    assert (len(deliveries(admin)), len(deliveries(outsider))) == (1, 0)


def test_a_webhook_that_could_not_work_is_refused_with_the_cause(admin, service, settings):
    add_hook(admin, service)
    add_hook(admin, service, expect=409)
    assert "needs a role" in add_hook(admin, service, "b", with_text=True, expect=400)["message"]
    assert "http://" in add_hook(admin, service, "b", url="chat.example/hook", expect=400)["message"]
    settings.QADRA_URL = ""
    assert "QADRA_URL" in add_hook(admin, service, "b", expect=400)["message"]


def test_the_admin_adds_changes_and_tries_a_webhook_and_shows_its_deliveries(admin, service):
    browser, page = visit(admin), "/admin/notices/hook/"
    secret = browser.submit(
        f"{page}add/", browser.fill(f"{page}add/", name="chat", address=f"{service.url}/chat")
    ).page.pre.text
    [hook] = admin.get("/notices/hooks")["results"]
    change, both = f"{page}{hook['id']}/change/", {"with_text": "on", "on": ["failure", "waiting"]}
    assert "needs a role" in browser.submit(change, both).words
    browser.submit(change, both | {"role": "approver"})
    assert (hook["on"], admin.get(f"/notices/hooks/{hook['id']}")["on"]) == (["waiting"], ["waiting", "failure"])
    assert "took the test" in browser.submit(page, {"action": "send_test", "_selected_action": hook["id"]}).words
    [test] = service.calls("/chat")
    assert test.headers["X-Hub-Signature-256"].endswith(hmac.new(secret.encode(), test.body, "sha256").hexdigest())
    admin.run(admin.save(line(asks(role="approver")), name="Invoices"))
    settled()
    assert "Invoices webhook chat sent" in browser.get("/admin/notices/delivery/").words
    assert "sent" in browser.get(f"/admin/notices/delivery/{deliveries(admin)[0]['id']}/change/").words
