"""What ``nkc fit``, ``nkc predict`` and ``nkc report`` do. Input is checked before torch loads."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nkc
from nkc._checks import DataWarning, check_count
from nkc._files import check_writable, write_atomically
from nkc._tables import encoding, names, own
from nkc._tables.reading import Reading
from nkc.cli.output import write_csv

_READING = ("decimal", "date_order", "missing", "delimiter", "encoding", "sheet", "header_line")


def fit(options: argparse.Namespace) -> int:
    with _noting():
        X, y, settings = _training_table(options)
        from nkc.cli import assessment

        assessment.split(y, options.seed)  # Refuses a nearly constant target before training.
        model = nkc.AdaptiveNKC(random_state=options.seed, **settings).fit(X, y)
    # The warnings about this table have been given.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        result = assessment.assess(X, y, options.seed, **settings)
    model.save(options.out)  # Last, so that a failure leaves an existing file whole.
    print(f"Saved a model of {y.name!r}, fitted to all {len(y):,} rows, as {options.out}")
    print(f"\nA second fit to {result.n_train:,} rows, scored on the {len(result.y):,} held out:")
    print(assessment.formatted_scores(result).to_string(), *assessment.verdicts(result), sep="\n")
    return 0


def report(options: argparse.Namespace) -> int:
    with _noting() as notes:
        X, y, settings = _training_table(options)
        from nkc.cli import assessment, report

        result = assessment.assess(X, y, options.seed, **settings)
    page = report.render(result, Path(options.file).name, options.seed, notes)
    write_atomically(Path(options.out), page.encode())
    print(*assessment.verdicts(result), f"The report is at {options.out}", sep="\n")
    return 0


def predict(options: argparse.Namespace) -> int:
    levels = _quantile_levels(options.quantiles)
    if options.out:
        _check_output(options.out, options.file, options.model)
    model = nkc.load(options.model)
    if not hasattr(model, "predict_distribution"):
        raise ValueError(f"{options.model} holds a joint density, which has no target to predict.")
    if model.n_targets_ > 1:
        raise ValueError(f"This command needs a model of one target, not {model.n_targets_}.")
    reading = Reading(**_picked(options, _READING), habits=deepcopy(model._habits), flags=True)
    with _noting():
        X, carried = own.read_new_rows(options.file, model._plans, options.id, reading)
        dist = model.predict_distribution(X.to_numpy() if model._plans is None else X)
    quantiles = dist.ppf(np.array([*levels.values()])[:, None])
    answers = {"mean": dist.mean(), "std": dist.std(), **dict(zip(levels, quantiles, strict=True))}
    write_csv(carried, pd.DataFrame(answers), options.out)
    return 0


def _training_table(options: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series, dict[str, Any]]:
    check_count("--seed", options.seed, least=0)
    _check_output(options.out, options.file)
    choices = _picked(options, (*_READING, "text", "drop"))
    X, y = own.read_table(options.file, options.target, **choices)
    X = X[sorted(X.columns, key=names.plain)]  # The file's order must not change the model.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        encoding.learn(X)  # Refuses a table beyond the limits.
    return X, y, {"bounds": (options.min, options.max)}


def _picked(options: argparse.Namespace, chosen: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in chosen}


def _check_output(out: str, *inputs: str) -> None:
    path = Path(out)
    if path.exists() and any(Path(file).exists() and path.samefile(file) for file in inputs):
        raise ValueError(f"--out {out} would overwrite an input file.")
    check_writable(path)


def _quantile_levels(text: str) -> dict[str, float]:
    """Column names with their levels: 0.05 is q05, and 0.975 is q97.5."""
    try:
        levels = [float(part) for part in text.split(",")]
    except ValueError:
        levels = []
    if not levels or not all(0 < level < 1 for level in levels):
        raise ValueError(f"--quantiles must be like 0.05,0.5,0.95, between 0 and 1, not {text!r}.")
    return {f"q{'0' * (level < 0.1)}{100 * level:.10g}": level for level in levels}


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect the warnings about the data, and print each once. A failure carries them along."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        try:
            yield notes
        except ValueError as error:
            # A wrong guess at the encoding, say, may be the cause.
            for note in _texts(caught):
                error.add_note(f"Warning: {note}")
            raise
    notes += _texts(caught)
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)


def _texts(caught: list[warnings.WarningMessage]) -> list[str]:
    return [*dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, DataWarning))]
