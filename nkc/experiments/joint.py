"""The slides' table: joint densities of Parkinsons and red wine, as published and cleaned.

Both tables reward a model for memorising. The variant ``cleaned`` takes that away.
"""

import time
import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from nkc._checks import DataWarning
from nkc.baselines import LSCDE, RNADE
from nkc.data._shapes import ring
from nkc.experiments.spec import Experiment, Key, Row, Run, Settings, Table
from nkc.models.adaptive._target import rounding_step
from nkc.models.adaptive.model import AdaptiveNKC
from nkc.models.chain import Chain
from nkc.models.exponential.kcef import KCEF
from nkc.models.published import NKC

_KCEF = {
    "solver": "full",
    "widths": [0.7, 1.4, 2.8],
    "input_widths": [0.7, 1.4, 2.8],
    "penalties": [1e-2, 1e-3, 1e-4, 1e-5],
    "validation_fraction": 1 / 9,
}
METHODS: dict[str, tuple[Any, Settings]] = {
    "KCEF": (KCEF, _KCEF | {"select": "score_matching"}),
    "KCEF_likelihood": (KCEF, _KCEF | {"select": "likelihood"}),
    "LSCDE": (LSCDE, {"n_centers": 100}),
    "RNADE": (RNADE, {}),
    "NKC": (NKC, {}),
    "AdaptiveNKC": (AdaptiveNKC, {}),
}
VARIANTS = ("published", "cleaned")

_TEST_FRACTION = 0.1


def _runs_numbered(profile: str, number: int) -> list[Run]:
    sources: dict[str, Settings] = {name: {"table": name} for name in ("wine", "parkinsons")}
    if profile == "quick":
        sources = {"ring": {"rows": 300}}
    return [
        Run(
            Key(profile, name, method, variant, number),
            data | {"cleaned": variant == "cleaned"},
            model.__name__,
            settings,
        )
        for name, data in sources.items()
        for variant in VARIANTS
        for method, (model, settings) in METHODS.items()
    ]


def split(run: Run, table: Table | None) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows, standardised by the training rows."""
    rng = np.random.default_rng(run.data_seed)
    X, subjects = table or (ring(run.data["rows"], 2, rng)[0].round(1), None)
    by_subject = run.data["cleaned"] and run.table == "parkinsons"
    if run.data["cleaned"] and not by_subject:
        X = np.unique(X, axis=0)
        X = X + rng.uniform(-0.5, 0.5, X.shape) * [rounding_step(column) for column in X.T]
    splitter = GroupShuffleSplit(1, test_size=_TEST_FRACTION, random_state=run.data_seed)
    train, test = next(splitter.split(X, groups=subjects if by_subject else np.arange(len(X))))
    X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    return X[train], X[test]


def _execute(run: Run, table: Table | None) -> Row:
    model = METHODS[run.key.method][0](**run.settings, random_state=run.model_seed)
    if not isinstance(model, RNADE):
        model = Chain(model.set_params(verbose=False), random_state=run.model_seed)
    (train, test), start = split(run, table), time.process_time()
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model.fit(train)
        seconds, scores = time.process_time() - start, model.score_samples(test)
    return {
        "log_likelihood": scores.mean(),
        "median_log_likelihood": np.median(scores),
        "seconds": round(seconds, 3),
    }


EXPERIMENT = Experiment("joint", _runs_numbered, _execute, {"quick": 2, "paper": 5}, {})
