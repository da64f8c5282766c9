"""The measurements of one run of the speed experiment."""

import time
import timeit
from typing import Any

import numpy as np
import torch

from nkc.experiments._engine._isolated import peak_bytes
from nkc.experiments._engine.spec import Row, Run
from nkc.experiments.splits import make_split
from nkc.experiments.table1 import ESTIMATORS
from nkc.models.published._problem import HIDDEN_UNITS


def measure(run: Run) -> Row:
    split = make_split(run, None)
    X, y = split.X_train, split.y_train

    def seconds(**changes: Any) -> float:
        model = ESTIMATORS[run.estimator](**run.settings, verbose=False, random_state=0)
        # A first, tiny fit loads whatever the libraries load lazily.
        model.set_params(**changes).fit(X[:10], y[:10])
        start = time.process_time()
        model.fit(X, y)
        return round(time.process_time() - start, 3)

    row = {"rows": len(X), "inputs": X.shape[1], "seconds": seconds(), "peak_bytes": peak_bytes()}
    if run.key.variant == "trainers":
        row |= {
            "product_flops": _product_rate(),
            "plain_seconds": seconds(trainer="plain"),
            **_work(run, *X.shape),
        }
    return row


def _work(run: Run, rows: int, inputs: int) -> Row:
    """Steps of all candidates, and the floating-point operations in their matrix products."""
    settings = run.settings
    passes = settings["epochs"] * len(settings["widths"]) * len(settings["learning_rates"])
    held = round(rows * settings["validation_fraction"])
    first, second = HIDDEN_UNITS
    # A fixed input needs one backward product, for the weights; a hidden one needs two.
    from_fixed = inputs * first + 2 * settings["n_centers"] * settings["d"]
    from_hidden = first * second + second * settings["d"]
    per_pass = (rows - held) * (2 * from_fixed + 3 * from_hidden) + held * (
        from_fixed + from_hidden
    )
    steps = -((held - rows) // settings["batch_size"])
    return {"steps": passes * steps, "flop": 2 * passes * per_pass}


def _product_rate(size: int = 1024) -> float:
    """Operations per second in a large float32 product, by the faster of NumPy and torch."""
    a = np.random.default_rng(0).standard_normal((size, size), dtype=np.float32)
    t = torch.from_numpy(a)
    products = (lambda: a @ a, lambda: t @ t)
    times = [np.median(timeit.repeat(f, timer=time.process_time, number=2)) for f in products]
    return float(round(4 * size**3 / min(times)))
