import runpy
from pathlib import Path


def test_the_recorded_outputs_give_every_expected_figure(shared):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "recorded.py"))
    checks = list(benchmark["run_checks"](shared / "recorded"))
    assert len(checks) == 22
    assert [check for check in checks if not check.passed] == []
