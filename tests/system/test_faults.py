"""The fault run of benchmarks/, kept short."""

from benchmarks.faults.run import Plan, run


def test_no_step_is_lost_under_each_kind_of_fault(tmp_path):
    report = run(Plan(faults=6, executions=10, per_second=1, approval_seconds=4), tmp_path)
    assert (report["faults"], len(report["injected"])) == ([], 6)
    assert report["agents"]["node_runs"] >= 3


def test_no_step_is_lost_when_the_embedded_server_is_killed(tmp_path):
    report = run(Plan(faults=2, executions=10, per_second=10, embedded=True, with_agents=False), tmp_path)
    assert (report["faults"], report["injected"]) == ([], {"kill_web": 2})
