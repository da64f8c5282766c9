"""AdaptiveNKC's time and memory as the rows grow: the default fit, then every row's quantiles."""

from time import process_time

import numpy as np

from nkc.data import make_friedman
from nkc.experiments._engine._isolated import in_new_process, peak_bytes
from nkc.experiments._engine.spec import Experiment, Key, Row, Run, Table
from nkc.models.adaptive.model import AdaptiveNKC

_ROWS = {"quick": (100, 1000), "paper": (10**3, 10**4, 10**5, 10**6)}
_INPUTS = 20


def _runs_numbered(profile: str, number: int) -> list[Run]:
    return [
        Run(
            Key(profile, f"{rows}x{_INPUTS}", "AdaptiveNKC", "default", number),
            {"rows": rows, "inputs": _INPUTS},
            "AdaptiveNKC",
            {"verbose": False},
        )
        for rows in _ROWS[profile]
    ]


def _measure(run: Run) -> Row:
    rng, n = np.random.default_rng(run.data_seed), run.data["rows"]
    X, y, _ = make_friedman(n, random_state=rng)
    X = np.c_[X, rng.random((n, run.data["inputs"] - X.shape[1]))]
    start = process_time()
    model = AdaptiveNKC(**run.settings, random_state=run.model_seed).fit(X, y)
    fitted = process_time()
    low, _, high = model.predict_distribution(X).ppf([[0.05], [0.5], [0.95]])
    return {
        "rows": n,
        "seconds": round(fitted - start, 3),
        "quantile_seconds": round(process_time() - fitted, 3),
        "training_coverage": np.mean((low <= y) & (y <= high)),
        "peak_bytes": peak_bytes(),
    }


def _execute(run: Run, _: Table | None) -> Row:
    return in_new_process(_measure, run)


EXPERIMENT = Experiment(
    "scale", _runs_numbered, _execute, {"quick": 1, "paper": 1}, {}, timed=True, measure="seconds"
)
