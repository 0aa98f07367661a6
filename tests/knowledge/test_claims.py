import json

from flows.services import catalog
from knowledge import sentences
from tests.graphs import graph, line, node
from tests.knowledge.library import add, assert_fact, facts
from tests.knowledge.uploads import pdf, upload
from tests.standins.base import Reply


def verdict(label, *cited):
    return json.dumps({"label": label, "evidence": cited})


def check(api, claims, evidence=None, **options):
    return api.post("/knowledge/claims", {"claims": claims, "evidence": evidence}, **options)


def example(api, name):
    return api.post("/flows", next(each for each in catalog.examples() if each.name == name).as_json())


def test_a_text_is_split_into_its_claims():
    text = "## Summary\nAcme Inc. sold 3.5 million units, e.g. in the U.S. market. "
    text += "Dr. Lee\nleads it!\n- It grew\n# Sales rose 9%\n很好。不错。"
    assert sentences.claims_in(text) == [
        "Acme Inc. sold 3.5 million units, e.g. in the U.S. market.",
        *("Dr. Lee leads it!", "It grew", "Sales rose 9%", "很好。", "不错。"),
    ]


def test_only_a_readable_verdict_that_cites_real_evidence_counts(user, model):
    replies = {
        verdict("SUPPORTED", 2): "SUPPORTED",
        f"<think>Hm.</think>```json\n{verdict('contradicted', 'it has 40 staff.')}\n```": "CONTRADICTED",
        verdict("SUPPORTED"): "NOT_MENTIONED",
        verdict("SUPPORTED", 2, 3): "NOT_MENTIONED",
        verdict("SUPPORTED", 0): "NOT_MENTIONED",
        verdict("SUPPORTED", "It has 400 staff."): "NOT_MENTIONED",
        verdict("NOT SUPPORTED", 2): "NOT_MENTIONED",
        verdict("SUPPORTED", 2) + verdict("CONTRADICTED", 2): "NOT_MENTIONED",
        "It is SUPPORTED.": "NOT_MENTIONED",
    }
    model.default = lambda asked: list(replies)[int(asked["messages"][-1]["content"][-1])]
    report = check(user, [f"Claim {n}" for n in range(len(replies))], "Acme makes robots. It has 40 staff.")
    assert [each["label"] for each in report["claims"]] == list(replies.values())
    assert report["claims"][0]["evidence"] == [{"text": "It has 40 staff.", "source": None, "page": None}]
    assert all(each["note"] and not each["evidence"] for each in report["claims"][2:])
    assert not report["all_supported"]


def test_a_verdict_is_bounded_and_one_that_is_cut_off_does_not_count(user, model):
    model.default = lambda asked: '{"label": "SUPPORTED", "evidence": [1, 1, 1'
    [judged] = check(user, "Acme grew.", "Acme grew. It has 40 staff.")["claims"]
    assert (judged["label"], judged["note"]) == ("NOT_MENTIONED", "the model's verdict is unreadable")
    asked = model.requests[0].json()
    assert asked["max_completion_tokens"] == 4096
    assert '"maxItems": 2' in asked["messages"][0]["content"]


def test_nothing_is_supported_by_no_evidence_no_claims_or_a_failed_model(user, model):
    assert check(user, "Acme grew.", [])["claims"][0]["label"] == "NOT_MENTIONED"
    assert check(user, "", "Acme grew.") == {"claims": [], "all_supported": False}
    assert "at most 100" in check(user, [f"Claim {n}" for n in range(101)], "x", expect=400)["message"]
    assert not model.requests
    model.replies.append(Reply({"error": "down"}, 500))
    check(user, "Acme grew.", "Acme grew.", expect=502)


def test_evidence_may_have_any_json_for_its_origin(user, model):
    model.default = lambda asked: verdict("SUPPORTED", 1)
    report = check(user, "Acme grew.", {"text": "Acme grew.", "asserter": [], "page": "iv"}, expect=200)
    assert report["claims"][0]["evidence"] == [{"text": "Acme grew.", "source": None, "page": None}]


def test_the_model_is_shown_the_part_of_long_evidence_that_bears_on_the_claim(user, model):
    check(user, "Zebras are striped.", " ".join(f"Filler number {n}." for n in range(5000)) + " Zebras have stripes.")
    shown = model.requests[0].json()["messages"][-1]["content"]
    assert "Zebras have stripes." in shown
    assert len(shown) < 20_000


def test_looked_up_evidence_is_what_the_starter_may_read_and_restricts_the_execution(
    finance, operator, model, embeddings
):
    add(finance, "Pay", "The salary is 90000.", roles=["finance"])
    model.default = lambda asked: verdict("SUPPORTED", 1)
    checking = node("ClaimValidation", input_key="text")
    ends = {"end": node("End", output={"ok": True}), "end2": node("End", output={"ok": False})}
    flow = operator.save(graph("start>c>end c:unsupported>end2", c=checking, **ends))
    assert operator.run(flow, {"text": "The salary is high."})["output"] == {"ok": False}
    assert operator.run(line(checking), {"text": "The salary is high."})["status"] == "completed"
    done = finance.run(flow, {"text": "The salary is high."})
    assert (done["output"], done["usage"]["total_tokens"] > 0) == ({"ok": True}, True)
    assert done["state"]["c"]["claims"][0]["evidence"][0]["source"] == "Pay"
    assert operator.read(done)["withheld"]


def test_the_memo_leaves_out_a_claim_that_a_person_does_not_accept(operator, model, embeddings):
    assert_fact(operator, "Acme Robotics", "employs", "40 people")
    triple = {"subject": "Acme Robotics", "predicate": "has staff", "object": "40"}
    model.replies += ['{"company": "Acme Robotics"}', "Acme has 40 staff. Acme owns the moon."]
    model.default = lambda asked: verdict("NOT_MENTIONED") if "moon" in str(asked) else verdict("SUPPORTED", 1)
    paused = operator.run(example(operator, "investment-memo"))
    assert paused["waiting"][0]["prompt"].endswith("\n- Acme owns the moon. (NOT_MENTIONED)")
    model.replies.append(json.dumps({"triples": [triple]}))
    done = operator.answer(paused, {"accept": False})
    assert done["output"]["memo"] == model.requests[-1].json()["messages"][-1]["content"] == "Acme has 40 staff."
    assert facts(operator, "predicate=has+staff")[0]["execution_id"] == done["id"]


def test_finance_decides_on_a_large_or_unreadable_invoice(operator, user, member, model):
    flow, finance = example(operator, "invoice-approval"), member("fay", "finance")

    def run(total):
        model.replies.append(json.dumps({"vendor": "Bolt AG", "total": total, "currency": "EUR"}))
        return user.run(flow, {"invoice": upload(user, "invoice.pdf", pdf(f"Bolt AG: {total} EUR"))})

    assert run(900)["output"]["pay"] is True
    assert model.requests[0].json()["messages"][-1]["content"] == "Bolt AG: 900 EUR"
    for total in (2400, None):
        paused = run(total)
        assert finance.send("GET", f"/files/{paused['input']['invoice']['id']}").status_code == 200
        finance.answer(paused, {"approved": False})
        assert user.rested(paused)["output"]["pay"] is False
