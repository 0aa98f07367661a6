import base64
import hmac
import json
import time
from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

from flows.triggers import signatures
from flows.triggers.bodies import FORM
from tests.pages.conftest import visit
from tests.triggers.conftest import add, call, change, execution_of, post, started

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
"""The one in Svix's published example of Standard Webhooks."""

# Slack's published example, from "Verifying requests from Slack".
SLACK_SECRET, SLACK_TIME = "8f742231b10e8888abcd99yyyzzz85a5", 1531420618
SLACK_SIGNATURE = "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"
SLACK_COMMAND = (
    b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar"
    b"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack"
    b".com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0"
    b"bc887a14d10d2c447fce8b6703c"
)


def mac(text, secret=SECRET):
    return hmac.digest(secret.encode(), text.encode(), "sha256")


def stripe(body, *, age=0, secrets=(SECRET,), version="v1"):
    at = int(time.time()) - age
    signed = (f"{version}={mac(f'{at}.{json.dumps(body)}', secret).hex()}" for secret in secrets)
    return {"body": body, "headers": {"Stripe-Signature": ",".join([f"t={at}", *signed])}}


def slack(body, *, age=0, secret=SECRET):
    at = str(int(time.time()) - age)
    signature = "v0=" + mac(f"v0:{at}:{json.dumps(body)}", secret).hex()
    return {"body": body, "headers": {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature}}


def standard(body, id, *, age=0, secrets=(SECRET,), prefix="webhook"):
    at = datetime.now(UTC) - timedelta(seconds=age)
    signed = " ".join(Webhook(secret).sign(id, at, json.dumps(body)) for secret in secrets)
    values = {"id": id, "timestamp": str(int(at.timestamp())), "signature": signed}
    return {"body": body, "headers": {f"{prefix}-{name}": value for name, value in values.items()}}


def test_stripe_is_taken_once_for_each_event_with_any_current_secret(operator):
    hook, event = add(operator, auth="stripe", secret=SECRET, input={"headers": "{{ headers }}"}), {"id": "evt_1"}
    for wrong in ({"age": 400}, {"age": -400}, {"secrets": ["another"]}, {"version": "v0"}, {"secrets": []}):
        call(hook, **stripe(event, **wrong), expect=401)
    call(hook, **stripe(event) | {"body": {"id": "evt_2"}}, expect=401)
    receipt = call(hook, **stripe(event, secrets=["the old one", SECRET]))
    assert "stripe-signature" not in execution_of(operator, receipt)["input"]["headers"]
    assert call(hook, **stripe(event | {"pending_webhooks": 1}, age=200), expect=200)["is_redelivery"]
    call(hook, **stripe({"id": "evt_2"}))


def test_slack_gets_its_challenge_and_is_taken_once_for_each_event(operator):
    hook, challenge = add(operator, auth="slack", secret=SECRET), {"type": "url_verification", "challenge": "3eZb"}
    assert call(hook, **slack(challenge), expect=200) == {"challenge": "3eZb"}
    call(hook, **slack(challenge, secret="another"), expect=401)
    assert "300 s" in call(hook, **slack({"event_id": "Ev1"}, age=400), expect=401)["message"]
    call(hook, **slack({"event_id": "Ev1"}, age=60))
    call(hook, **slack({"event_id": "Ev1"}), expect=200)
    assert len(started(operator, hook)) == 1


def test_slacks_published_command_starts_once_and_gets_an_empty_reply(operator, monkeypatch):
    hook = add(operator, auth="slack", secret=SLACK_SECRET)
    headers = {"X-Slack-Request-Timestamp": str(SLACK_TIME), "X-Slack-Signature": SLACK_SIGNATURE}
    call(hook, SLACK_COMMAND, headers=headers, content_type=FORM, expect=401)
    monkeypatch.setattr(signatures, "TOLERANCE_SECONDS", time.time() - SLACK_TIME + 300)
    replies = [post(hook, SLACK_COMMAND, headers=headers, content_type=FORM) for _ in range(2)]
    [execution] = started(operator, hook)
    assert {(each.status_code, each.content, each["X-Execution-ID"]) for each in replies} == {
        (200, b"", execution["id"])
    }
    assert execution["input"]["command"] == "/webhook-collect"


def test_shopify_is_taken_once_for_each_delivery(operator):
    hook = add(operator, auth="shopify", secret=SECRET)
    signed = {"X-Shopify-Hmac-SHA256": base64.b64encode(mac('{"id": 1}')).decode(), "X-Shopify-Event-Id": "e"}
    call(hook, {"id": 2}, headers=signed, expect=401)
    call(hook, {"id": 1}, expect=401)
    for delivery, status in (("a", 202), ("a", 200), ("b", 202)):
        call(hook, {"id": 1}, headers=signed | {"X-Shopify-Webhook-Id": delivery}, expect=status)


def test_standard_webhooks_are_taken_once_for_each_id_with_any_current_secret(operator, monkeypatch):
    hook, other = add(operator, auth="standard", secret=SECRET), add(operator, auth="standard")
    assert "too old" in call(hook, **standard({"n": 1}, "m1", age=400), expect=401)["message"]
    call(hook, **standard({"n": 1}, "m1", secrets=[other["secret"]]), expect=401)
    for signature in ("", "v1", "v1,é,!"):
        call(hook, {"n": 1}, headers=standard({"n": 1}, "m1")["headers"] | {"webhook-signature": signature}, expect=401)
    for each in (hook, other):
        call(each, **standard({"n": 1}, "m1", secrets=[other["secret"], SECRET]))
    call(hook, **standard({"n": 1}, "m1", prefix="svix"), expect=200)

    class In2021(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls.fromtimestamp(1614265330, tz)

    monkeypatch.setattr("standardwebhooks.webhooks.datetime", In2021)
    published = {"webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp": "1614265330"}
    published["webhook-signature"] = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    call(hook, b'{"test": 2432232314}', headers=published)


def test_a_webhook_waits_for_the_secret_that_its_provider_issues_for_its_url(operator):
    hook = add(operator, auth="stripe")
    assert (hook["secret"], hook["status"]) == (None, "blocked")
    call(hook, **stripe({"id": "evt_1"}, secrets=[""]), expect=401)
    assert "only Stripe can issue" in operator.post(f"/triggers/{hook['id']}/secret", expect=400)["message"]
    assert "Stripe-Signature" in change(operator, hook, header="X-Other", expect=400)["message"]
    assert "base64" in change(operator, hook, auth="standard", secret="not-base64-at-all!", expect=400)["message"]
    browser, path = visit(operator), f"/triggers/{hook['id']}/"
    assert "New secret" not in browser.submit(path, browser.fill(path, secret=SECRET)).words
    call(hook, **stripe({"id": "evt_1"}))
