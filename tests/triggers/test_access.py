from flows.models import Execution
from qadra.core import members, tokens
from tests.api import Api
from tests.graphs import line
from tests.pages.conftest import visit
from tests.triggers.conftest import add, call, change, execution_of


def roles_of(receipt):
    return Execution.objects.get(pk=receipt["execution_id"]).roles


def test_triggers_are_for_the_tenants_operators(operator, user, outsider):
    hook = add(operator)
    for stranger, status in ((user, 403), (outsider, 404)):
        add(stranger, {"id": hook["flow_id"]}, name="other", expect=status)
        change(stranger, hook, is_active=False, expect=status)
        stranger.get(f"/flows/{hook['flow_id']}/triggers", expect=status)
        for method, path in (("GET", ""), ("GET", "/firings"), ("POST", "/secret"), ("DELETE", "")):
            stranger.call(method, f"/triggers/{hook['id']}{path}", expect=status)
        for page in (f"/flows/{hook['flow_id']}/triggers/", f"/triggers/{hook['id']}/"):
            assert visit(stranger).get(page).status_code == status


def test_only_an_admin_can_have_a_trigger_run_as_someone_else(operator, admin, outsider, member):
    member("fin", "finance")
    flow = operator.save(line(), run_roles=["finance"])
    assert "may not start" in add(operator, flow, expect=403)["message"]
    add(operator, flow, run_as="fin", expect=403)
    add(admin, flow, run_as="otto", expect=400)
    receipt = call(add(admin, flow, run_as="fin"))
    assert (execution_of(admin, receipt)["triggered_by"], roles_of(receipt)) == ("fin", ["finance"])


def test_an_operator_can_pause_anothers_trigger_or_take_it_over_but_not_steer_it(operator, admin):
    hook = add(admin)
    change(operator, hook, input={"x": 1}, expect=403)
    operator.post(f"/triggers/{hook['id']}/secret", expect=403)
    change(operator, hook, is_active=False)
    change(operator, hook, is_active=True, expect=403)
    change(operator, hook, is_active=True, run_as="olive")
    assert roles_of(call(hook)) == ["operator", "user"]


def test_a_limited_token_lends_only_its_own_roles(admin):
    limited = Api(tokens.create(members.named(admin.tenant, "ada"), roles=["operator"])[1])
    assert roles_of(call(add(limited))) == ["operator", "user"]


def test_a_trigger_loses_what_its_member_loses_and_gains_nothing(admin, member):
    member("bot", "user", "finance")
    hook, bot = add(admin, run_as="bot"), members.named(admin.tenant, "bot")
    bot.roles = ["user", "payroll"]
    bot.save()
    assert roles_of(call(hook)) == ["user"]
    bot.delete()
    assert "has left" in call(hook, expect=400)["message"]
    assert admin.get(f"/triggers/{hook['id']}")["run_as"] is None


def test_the_admin_lists_and_pauses_the_tenants_triggers(operator, outsider):
    hook, foreign = add(operator, name="ours"), add(outsider, name="theirs")
    call(hook), call(foreign)
    browser = visit(operator)
    for page in ("/admin/triggers/trigger/", "/admin/triggers/firing/"):
        words = browser.get(page).words
        assert "ours" in words
        assert "theirs" not in words
    assert "Edit this trigger" in browser.get(f"/admin/triggers/trigger/{hook['id']}/change/").words
    browser.submit("/admin/triggers/trigger/", {"action": "pause", "_selected_action": [hook["id"], foreign["id"]]})
    call(hook, expect=409), call(foreign)
