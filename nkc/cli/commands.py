"""What ``nkc fit``, ``nkc predict`` and ``nkc report`` do. Input is checked before torch loads."""

import argparse
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nkc
from nkc._checks import DataWarning, check_count
from nkc._files import check_writable, write_atomically
from nkc._tables import encoding, names, own
from nkc._tables.columns import NUMBER
from nkc._tables.files import read_cells

_LAYOUT = ("delimiter", "encoding", "sheet", "header_line")
_READING = ("missing", "decimal", "date_order")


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
    with _noting():
        kinds = {plan.name: plan.kind for plan in model._plans or ()}
        cells = read_cells(options.file, list(kinds), **_picked(options, _LAYOUT))
        carried = [names.find(name, cells.columns) for name in options.id]
        if model._plans is None:
            # A model fitted to an array knows its columns only by their order.
            kinds = {name: NUMBER for name in cells.columns if name not in carried}
        X = own.typed(cells, kinds, own.reading_for(cells, **_picked(options, _READING)))
        dist = model.predict_distribution(X.to_numpy() if model._plans is None else X)
    quantiles = dist.ppf(np.array([*levels.values()])[:, None])
    answers = {"mean": dist.mean(), "std": dist.std(), **dict(zip(levels, quantiles, strict=True))}
    texts = cells[carried].astype(object).map(_inert).rename(columns=_inert)
    table = pd.concat([texts.reset_index(drop=True), pd.DataFrame(answers)], axis=1)
    content = table.to_csv(index=False, float_format="%.12g", lineterminator="\n")
    if options.out:
        write_atomically(Path(options.out), content.encode())
    else:
        sys.stdout.write(content)
    return 0


def _training_table(options: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series, dict[str, Any]]:
    check_count("--seed", options.seed, least=0)
    _check_output(options.out, options.file)
    choices = _picked(options, (*_LAYOUT, *_READING, "text", "drop"))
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


def _inert(cell: Any) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    text = "" if pd.isna(cell) else str(cell)
    formula = re.match(r"[\t\r]|\s*[=+\-@]", text) and not re.fullmatch(r"-[\d.]+", text)
    return f"'{text}" if formula else text


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect the warnings about the data, and print each once if nothing fails."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield notes
    notes += dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, DataWarning))
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)
