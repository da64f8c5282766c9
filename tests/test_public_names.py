"""What release 0.1.0 promised, and what its notebooks import, can still be imported."""

import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

PUBLIC = {
    "nkc": "NKC AdaptiveNKC KEF KCEF Chain Distribution DataWarning baselines data evaluation "
    "load load_results plots",
    "nkc.baselines": "CVAE LSCDE RNADE",
    "nkc.data": "Sample TableUnavailable load_table make_branches make_friedman make_mixture "
    "read_table",
    "nkc.evaluation": "conformal_hdr conformal_interval coverage crps log_likelihood pinball_loss "
    "pit width",
    "nkc.plots": "calibration densities density_map fan modes pit_histogram regions",
}
# Readers have downloaded those notebooks, so never shorten this list.
ALSO_USED = {
    "nkc.baselines._sir": "sir",
    "nkc.cli": "main",
    "nkc.data._shapes": "grid grid_score ring ring_score",
    "nkc.data._theorems": "mixed reducible sources surface_truth",
    "nkc.experiments._ledger_formats": "as_html",
    "nkc.experiments.ablation": "STEPS",
    "nkc.experiments.audit": "SCORINGS VARIANTS",
    "nkc.experiments.ica": "mean_correlation unmixed",
    "nkc.experiments.joint": "VARIANTS",
    "nkc.experiments.kef": "COMPARED",
    "nkc.experiments.leaderboard": "DEVELOPMENT ENTRIES METHODS OURS RAW",
    "nkc.experiments.ledger": "MARGIN SIMILAR SOURCES WIDEST entries",
    "nkc.experiments.notebooks": "TITLES check_parameters draw_means experiment_rows number "
    "plain_ticks remember show with_interval",
    "nkc.experiments.reduction": "recovery",
    "nkc.experiments.splits": "make_split",
    "nkc.experiments.summaries": "by_run cells complete_runs estimates intervals published slopes "
    "yardsticks",
    "nkc.experiments.table1": "ARTIFICIAL BENCHMARKS CURVE_ROWS CURVE_TARGETS METHODS protocol_run",
    "nkc.models.published": "NKC",
    "nkc.plots": "STYLE",
}


def missing(module, names):
    return [name for name in names if not hasattr(import_module(module), name)]


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_stay_listed_and_import(module):
    listed = import_module(module).__all__
    assert set(PUBLIC[module].split()) <= set(listed)
    assert missing(module, listed) == []


@pytest.mark.parametrize("module", ALSO_USED)
def test_what_the_released_notebooks_use_imports(module):
    assert missing(module, ALSO_USED[module].split()) == []


def test_the_command_starts_and_the_style_is_there():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert project["project"]["scripts"] == {"nkc": "nkc.cli:main"}
    assert subprocess.check_output([sys.executable, "-m", "nkc", "--version"]).startswith(b"nkc ")
    assert Path(resolve_name("nkc.plots:STYLE")).is_file()
