"""The stored runs are complete, current, and what the code gives today."""

import pytest

import nkc
from nkc.experiments import runner, table1
from nkc.experiments.spec import EXPERIMENTS, find_experiment


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_stored_row_is_stale_or_repeated(name):
    rows = nkc.load_results(name)
    current = runner.rows_of(find_experiment(name).plan("paper"), rows)
    assert sorted(runner.keys_of(rows)) == sorted(set(runner.keys_of(current)))


def test_the_benchmarks_have_all_their_runs():
    plan = table1.EXPERIMENT.plan("paper", table1.BENCHMARKS)
    rows = runner.rows_of(plan, nkc.load_results("table1"))
    assert len(rows) == rows["log_likelihood"].count() == 4 * 4 * 10


@pytest.mark.parametrize("method", table1.METHODS)
def test_retraining_gives_the_stored_score(method, public_table, tmp_path):
    public_table("kinematics")
    plan = table1.EXPERIMENT.plan("paper", "kinematics", method, runs=1)
    stored = runner.rows_of(plan, nkc.load_results("table1"))
    fresh = runner.reproduce(table1.EXPERIMENT, plan, tmp_path).rows
    assert fresh["log_likelihood"].item() == pytest.approx(
        stored["log_likelihood"].item(), abs=0.05
    )
