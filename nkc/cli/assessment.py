"""Fitting to most of a table, and scoring on the rest beside a simple baseline."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nkc import evaluation
from nkc._checks import DataWarning
from nkc._splits import held_out_rows
from nkc.baselines._linear import LinearGaussian
from nkc.distribution import Distribution
from nkc.models.adaptive.model import AdaptiveNKC

_HELD_OUT = 0.2
_MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class Assessment:
    """The held-out rows with their predictions, and a row of ``scores`` for each model."""

    X: pd.DataFrame
    y: pd.Series
    dist: Distribution
    n_train: int
    scores: pd.DataFrame
    # The model's log-likelihood less the baseline's, with its standard error.
    gain: float
    gain_error: float


def split(y: pd.Series, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows, in order, and the training rows."""
    share = min(_HELD_OUT, _MOST_HELD_OUT / len(y))
    held, train = held_out_rows(len(y), share, np.random.default_rng(seed))
    if y.iloc[train].nunique() == 1:
        raise ValueError(f"{y.name!r} has too few different values to hold any rows out.")
    return np.sort(held), train


def assess(X: pd.DataFrame, y: pd.Series, seed: int, **settings: Any) -> Assessment:
    held, train = split(y, seed)
    data, X_held, y_held = (X.iloc[train], y.iloc[train]), X.iloc[held], y.iloc[held]
    ours = AdaptiveNKC(random_state=seed, **settings).fit(*data).predict_distribution(X_held)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        line = LinearGaussian().fit(*data).predict_distribution(X_held)
    scores = {
        name: {
            "log-likelihood": evaluation.log_likelihood(dist, y_held),
            "CRPS": evaluation.crps(dist, y_held),
            "90% coverage": evaluation.coverage(dist, y_held),
            "90% width": evaluation.width(dist),
        }
        for name, dist in {"AdaptiveNKC": ours, "Linear baseline": line}.items()
    }
    gains = ours.logpdf(y_held) - line.logpdf(y_held)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return Assessment(X_held, y_held, ours, len(train), pd.DataFrame(scores).T, gains.mean(), error)


def verdicts(result: Assessment) -> list[str]:
    """What the scores say, in plain words."""
    if abs(result.gain) < 2 * result.gain_error:
        comparison = "These rows cannot tell the model from"
    else:
        comparison = f"The model predicts {'better' if result.gain > 0 else 'worse'} than"
    count, covered = len(result.y), result.scores["90% coverage"].iloc[0]
    if abs(covered - 0.9) < 2.5 * np.sqrt(0.09 / count):
        honesty = "which is within chance of 90%"
    else:
        honesty = f"so they are too {'narrow' if covered < 0.9 else 'wide'}"
    few = [f"With {count} held-out rows, all these scores are rough."] if count < 50 else []
    return [
        f"{comparison} a straight line with normal errors: the difference in log-likelihood is "
        f"{result.gain:+.3f} per row, with a standard error of {result.gain_error:.3f}.",
        f"Its 90% intervals hold {covered:.0%} of the held-out targets, {honesty}.",
        *few,
    ]


def formatted_scores(result: Assessment) -> pd.DataFrame:
    styles = {"log-likelihood": "{:.3f}", "90% coverage": "{:.0%}"}
    return result.scores.apply(lambda column: column.map(styles.get(column.name, "{:.4g}").format))
