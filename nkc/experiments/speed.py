"""Time and memory: the two trainers, the cost of each method, and growth with the rows.

Each run is measured in a new process on one thread. The ``variant`` names the benchmark.
"""

from nkc.experiments import _stopwatch, table1
from nkc.experiments._engine._isolated import in_new_process
from nkc.experiments._engine.spec import Experiment, Key, Row, Run, Settings, Table

_REVISION = 1


def _runs_numbered(profile: str, number: int) -> list[Run]:
    quick = profile == "quick"

    def run(variant: str, rows: int, inputs: int, method: str, changes: Settings) -> Run:
        rows = rows // 10 if quick else rows
        base = table1.protocol_run(profile, "mixture50", method, number)
        data = base.data | {"rows": rows, "inputs": inputs, "test_fraction": 0}
        settings = base.settings | {k: v for k, v in changes.items() if k in base.settings}
        key = Key(profile, f"{rows}x{inputs}", method, variant, number)
        return Run(key, data, base.estimator, settings, {"revision": _REVISION})

    runs = [run("trainers", 4000, inputs, "NKC3", {"epochs": 15}) for inputs in (10, 50, 300)]
    for method in table1.METHODS:
        sizes = (10**3, 10**4, 10**5) if method == "LSCDE" else (10**4, 10**5, 10**6)
        # NKC's short fits are repeated, since a moment's noise on the machine can sway them.
        repeated = sizes[:2] if method.startswith("NKC") else ()
        runs += [run("rows", n, 10, method, {"epochs": 2}) for n in (repeated if number else sizes)]
    if number:
        return runs
    one_candidate = {"widths": [1.0], "learning_rates": [1e-3], "penalties": [0.1]}
    for method in ("NKC3", "CVAE", "LSCDE"):
        runs.append(run("selection", 27_000, 50, method, {}))
        runs.append(run("one_candidate", 27_000, 50, method, one_candidate))
    return [*runs, run("wide", 30_000, 300, "NKC3", {"epochs": 2})]


def _execute(run: Run, _: Table | None) -> Row:
    return in_new_process(_stopwatch.measure, run)


EXPERIMENT = Experiment(
    "speed",
    _runs_numbered,
    _execute,
    default_runs={"quick": 1, "paper": 3},
    default_datasets={},
    timed=True,
    measure="seconds",
)
