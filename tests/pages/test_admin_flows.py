from flows.admin import executions as execution_pages
from flows.models import Execution
from tests.graphs import asks, line, sets
from tests.pages.conftest import visit
from tests.privacy import keep_to

LIST = "/admin/flows/execution/"


def listed(response):
    assert response.status_code == 200
    return {box["value"] for box in response.page.select("[name=_selected_action]")}


def act(member, action, *executions):
    return visit(member).submit(LIST, {"action": action, "_selected_action": [each["id"] for each in executions]})


def test_executions_are_filtered_by_status_flow_and_date(operator, approver, outsider):
    done, paused, theirs = operator.run(line()), operator.run(line(asks())), outsider.run(line())
    browser = visit(operator)
    assert listed(browser.get(LIST)) == {done["id"], paused["id"]}
    assert listed(browser.get(LIST, {"status__exact": "paused"})) == {paused["id"]}
    assert listed(browser.get(LIST, {"flow": done["flow_id"]})) == {done["id"]}
    assert listed(browser.get(LIST, {"created_at__gte": "2000-01-01 00:00Z"})) == {done["id"], paused["id"]}
    assert not listed(browser.get(LIST, {"created_at__lt": "2000-01-01 00:00Z"}))
    assert browser.get(LIST, {"flow": "nonsense"}).status_code == 302
    assert theirs["flow_name"] not in browser.get(LIST).words
    assert browser.get(f"{LIST}{theirs['id']}/change/").status_code == 404
    assert not listed(visit(approver).get(LIST))


def test_agents_runs_are_listed_only_when_asked_for(operator):
    flow, run = operator.run(line()), operator.run(line())
    Execution.objects.filter(pk=run["id"]).update(is_agent_run=True)
    browser = visit(operator)
    assert listed(browser.get(LIST)) == {flow["id"]}
    assert listed(browser.get(LIST, {"kind": "agents"})) == {run["id"]}


def test_events_come_a_page_at_a_time(operator, monkeypatch):
    monkeypatch.setattr(execution_pages, "EVENTS_PER_PAGE", 4)
    execution = operator.run(line(sets(a=1), sets(b=2)))
    browser, query, seen = visit(operator), "", []
    while query is not None:
        page = browser.get(f"{LIST}{execution['id']}/change/{query}").page
        seen.append([int(cell.text) for cell in page.select(".events td:first-child")])
        query = (later := page.find("a", string="Later")) and later["href"]
    assert len(seen[0]) == 4
    assert [seq for page in seen for seq in page] == [event["seq"] for event in operator.events(execution)]


def test_withheld_contents_stay_withheld(operator, approver, root):
    execution = operator.run(line(sets(copy="{{salary}}"), asks(role="approver")), {"salary": "ninety"})
    url = f"{LIST}{execution['id']}/change/"
    assert "ninety" in visit(root).get(url).words
    keep_to(operator, execution)
    for who in (approver, root):
        words = visit(who).get(url).words
        assert "withheld from you" in words
        assert "ninety" not in words
    assert visit(approver).post(url, {"cancel": ""}).status_code == 403


def test_cancelling_says_what_it_did(operator):
    done, one, two = operator.run(line()), operator.run(line(asks())), operator.run(line(asks()))
    assert "Cancelled 1 execution. 1 had ended already." in act(operator, "cancel", done, one).words
    visit(operator).post(f"{LIST}{two['id']}/change/", {"cancel": ""})
    assert [operator.read(each)["status"] for each in (done, one, two)] == ["completed", "cancelled", "cancelled"]


def test_answering_opens_the_form_and_leads_back(operator):
    mine, theirs = operator.run(line(asks("note"))), operator.run(line(asks(role="approver")))
    assert "waits for your answer" in act(operator, "answer", theirs).words
    assert "Select one execution" in act(operator, "answer", mine, theirs).words
    form = act(operator, "answer", mine).page.select_one("article form")
    assert visit(operator).post(form["action"], {"answer-note": "fine"}).url == LIST
    assert operator.rested(mine)["state"]["note"] == "fine"


def test_an_operator_sets_a_flows_switches_and_an_approver_only_looks(operator, approver):
    flow = operator.save(line())
    url, given = f"/admin/flows/flow/{flow['id']}/change/", {"is_tool": "on", "starters": "roles", "roles": "finance"}
    assert visit(approver).get(url).page.find("a", string="Canvas")["href"] == f"/flows/{flow['id']}/"
    assert visit(approver).post(url, given).status_code == 403
    assert "Name roles" in visit(operator).post(url, given | {"starters": "everyone"}).words
    visit(operator).post(url, given)
    saved = operator.get(f"/flows/{flow['id']}")
    assert (saved["is_active"], saved["run_roles"], saved["version"]) == (False, ["finance"], 1)


def test_a_flow_is_deleted_only_once_its_executions_have_ended(operator):
    execution = operator.run(line(asks()))
    url = f"/admin/flows/flow/{execution['flow_id']}/delete/"
    refused = visit(operator).submit(url, {"post": "yes"})
    assert "has an unfinished execution" in refused.words
    assert "Executions that are deleted with it: 1" in refused.words
    operator.cancel(execution)
    visit(operator).post(url, {"post": "yes"})
    operator.get(f"/flows/{execution['flow_id']}", expect=404)
