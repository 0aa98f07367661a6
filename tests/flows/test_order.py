"""Branches, joins, loops and cycles."""

from tests.graphs import graph, node, sets, visits, when


def test_a_node_that_both_arms_of_a_condition_lead_to_runs_once(operator):
    flow = operator.save(graph("start>if:true>a>join>end if:false>b>join", **{"if": when("big")}))
    for big, taken, other in ((True, "a", "b"), (False, "b", "a")):
        done = operator.run(flow, {"big": big})
        assert (visits(done)["join"], visits(done)[taken]) == (1, 1)
        assert done["node_states"][other] == {"status": "skipped", "visits": 0}


def test_a_node_that_both_handles_lead_to_directly_runs_once(operator):
    done = operator.run(graph("start>check:true>join>end check:false>join", check=when("true")))
    assert (done["status"], visits(done)["join"]) == ("completed", 1)


def test_a_join_runs_once_after_all_that_can_arrive(operator):
    edges = "start>short>join>end start>a>b>check:true>c>d>join check:false>e>join"
    done = operator.run(graph(edges, check=when("true"), d=sets(d=1), join=sets(saw="{{ d }}")))
    assert (done["output"]["saw"], visits(done)["join"], visits(done)["e"]) == (1, 1, 0)


def test_nothing_runs_after_a_condition_on_a_branch_not_taken(operator):
    edges = "start>outer:true>end outer:false>inner:true>a>end inner:false>b>end"
    done = operator.run(graph(edges, outer=when("true"), inner=when("true")))
    assert visits(done) == {"start": 1, "outer": 1, "end": 1, "inner": 0, "a": 0, "b": 0}


def test_nested_loops_multiply_and_restore_their_keys(operator):
    done = operator.run(
        graph(
            "start>outer:body>inner:body>body outer:done>end",
            outer=node("Loop", items=["a", "b"], collect="[item, inner]"),
            inner=node("Loop", items=[1, 2], collect="item * 10 + index"),
        ),
        {"item": "mine"},
    )
    assert visits(done)["body"] == 4
    assert done["output"]["outer"] == [["a", [10, 21]], ["b", [10, 21]]]
    assert done["output"]["item"] == "mine"
    assert "index" not in done["output"]


def test_a_loop_over_nothing_is_done_with_an_empty_list(operator):
    done = operator.run(graph("start>each:body>body each:done>end", each=node("Loop", items="[]", collect="item")))
    assert (done["output"], visits(done)["body"]) == ({"each": []}, 0)


def test_a_loop_may_have_an_edge_back_or_stop_a_round_early(operator):
    flow = graph(
        "start>each:body>odd:true>count>each each:done>end",
        each=node("Loop", items=[1, 2, 3]),
        odd=when("item % 2 == 1"),
        count=sets(total="{{ total + item }}"),
    )
    assert operator.run(flow, {"total": 0})["output"]["total"] == 4


def test_collect_never_repeats_a_result_from_an_earlier_round(operator):
    flow = graph(
        "start>each:body>first:true>work each:done>end",
        each=node("Loop", items=[1, 2], collect="work | default('none')"),
        first=when("index == 0"),
        work=node("Code", code="def main(): return 'ran'"),
    )
    assert operator.run(flow)["output"]["each"] == ["ran", "none"]


def test_while_is_tested_before_each_round(operator):
    flow = graph(
        "start>more:body>add more:done>end", more=node("Loop", **{"while": "n < 3"}), add=sets(n="{{ n + 1 }}")
    )
    assert [operator.run(flow, {"n": n})["output"]["n"] for n in (0, 7)] == [3, 7]


def test_a_cycle_starts_its_next_round_when_the_last_has_finished(operator):
    flow = graph(
        "start>add>again:true>add again:false>end add>slow>log",
        add=sets(n="{{ n + 1 }}"),
        again=when("n < 3"),
        slow=node("Wait", seconds=0.05),
        log=sets(seen="{{ seen + [n] }}"),
    )
    assert operator.run(flow, {"n": 0, "seen": []})["state"]["seen"] == [1, 2, 3]


def test_parallel_branches_keep_each_others_keys(operator, service):
    slow = node("Http", url=f"{service.url}/slow?sleep=0.1")
    done = operator.run(graph("start>slow>end start>quick>end", slow=slow, quick=sets(quick=1)))
    assert (done["output"]["quick"], done["output"]["slow"]["status"]) == (1, 200)


def test_parallel_calls_overlap(operator, service):
    calls = {name: node("Http", url=f"{service.url}/held") for name in "abc"}
    execution = operator.start(graph("start>a>end start>b>end start>c>end", **calls))
    service.wait_for("/held", 3)
    service.gate.set()
    assert operator.rested(execution)["status"] == "completed"


def test_the_outputs_of_every_end_are_merged(operator):
    flow = graph("start>end1 start>a>end2", end1=node("End", output={"x": 1}), end2=node("End", output={"y": 2}))
    assert operator.run(flow)["output"] == {"x": 1, "y": 2}


def test_an_end_finishes_the_loop_around_it(operator):
    flow = graph(
        "start>each:body>found:true>end each:done>after>end2",
        each=node("Loop", items=[1, 2, 3]),
        found=when("item == 2"),
        end=node("End", output={"item": "{{ item }}"}),
    )
    done = operator.run(flow)
    assert (done["output"], visits(done)["found"], visits(done)["after"]) == ({"item": 2}, 2, 0)


def test_an_end_that_stops_cancels_the_other_branches(operator):
    flow = graph("start>nap>end start>a>end2", nap=node("Wait", seconds=600), end2=node("End", output={}, stop=True))
    done = operator.run(flow)
    assert (done["status"], done["node_states"]["nap"]["status"]) == ("completed", "cancelled")


def test_an_execution_that_reaches_no_end_says_where_it_stopped(operator):
    done = operator.run(graph("start>check:true>end", check=when("false")))
    assert done["status"] == "failed"
    assert '"check"' in done["error"]
    assert '"false" handle' in done["error"]


def test_a_switch_takes_the_first_case_that_holds(operator):
    cases = [{"handle": "big", "expression": "n > 10"}, {"handle": "some", "expression": "n > 0"}]
    flow = graph("start>by:big>a>end by:some>b>end by:default>c>end", by=node("Switch", cases=cases))
    assert [[visits(operator.run(flow, {"n": n}))[name] for name in "abc"] for n in (11, 1, 0)] == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]


def test_set_state_reads_every_value_from_before_the_node(operator):
    flow = graph("start>swap>end", swap=sets(a="{{ b }}", b="{{ a }}"))
    assert operator.run(flow, {"a": 1, "b": [2]})["output"] == {"a": [2], "b": 1}
