"""From a user's file to typed inputs, for fitting or for predicting."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nkc._checks import DataWarning, check_choice
from nkc._tables import columns, dates, layout, names, totals
from nkc._tables.columns import CATEGORY, NUMBER
from nkc._tables.encoding import Plan
from nkc._tables.files import read_cells
from nkc._tables.reading import Reading

FEWEST_ROWS = 10


def read_table(
    path: str | os.PathLike[str],
    target: str,
    *,
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Inputs and target from a CSV, TSV, xlsx or Parquet file, as ``nkc fit`` reads them.

    The arguments are that command's flags. Totals and rows with no target are dropped with a
    warning, and the index holds each row's line in the file. The inputs' ``attrs`` record how the
    file was read, so that ``nkc predict`` reads alike for a model that is fitted to them.
    """
    check_choice("decimal mark", decimal or ".", (".", ","))
    check_choice("date order", date_order or "dmy", dates.ORDERS)
    sheet = None if sheet is None else str(sheet)
    reading = Reading(
        decimal, date_order, _several(missing), delimiter, encoding, sheet, header_line, flags=True
    )
    cells = read_cells(path, reading, [str(target)], _several(text))
    target = names.find(str(target), cells.columns)
    unwanted = {names.find(name, cells.columns) for name in _several(drop)} - {target}
    forced = {names.find(name, cells.columns) for name in _several(text)}
    if target in forced or columns.kind_of(cells[target], reading) != NUMBER:
        examples = names.listing(columns.labels(cells[target], reading).dropna().unique(), 3)
        raise ValueError(f"The target {target!r} must hold numbers, not text such as {examples}.")
    if cells.shape[1] - len(unwanted) < 2:
        raise ValueError(f"{path} has no column to predict {target!r} from.")
    total, y = totals.find(cells, target, reading)
    layout.warn_of_lines(cells.index[total], "Left out", "a total of the rows above")
    _check_target(y[~total])
    kept = y.notna().to_numpy() & ~total
    inputs = {
        name: _input(column, name in forced, reading)
        for name, column in (cells if kept.all() else cells[kept]).items()
        if name != target and name not in unwanted
    }
    X = pd.DataFrame(inputs)
    reading.record_in(X)
    return X, y[kept]


def read_new_rows(
    path: Any, plans: list[Plan] | None, carried: Sequence[str], reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A model's inputs and the ``carried`` cells as written, for every row of the file.

    With no ``plans``, all the other columns are numbers.
    """
    reading.missing = (*reading.habits.missing, *reading.missing)
    wanted = [plan.name for plan in plans or ()]
    as_text = [*carried, *(plan.name for plan in plans or () if plan.kind == CATEGORY)]
    cells = read_cells(path, reading, [*wanted, *carried], as_text, empty_rows=True)
    carried = [names.find(name, cells.columns) for name in carried]
    if plans is None:
        plans = [Plan(name, NUMBER, False) for name in cells.columns if name not in carried]
    found = {plan: names.find(plan.name, cells.columns) for plan in plans}
    key = next((name for plan, name in found.items() if plan.kind == NUMBER), None)
    total = totals.find(cells, key, reading)[0] if key else np.zeros(len(cells), dtype=bool)
    layout.warn_of_lines(cells.index[total], "Ignore the answer for", "a total of the rows above")
    inputs = {}
    for plan, name in found.items():
        column = cells[name].copy()
        # The label of a total is no fault in a column of numbers or dates.
        for row in np.flatnonzero(total) if plan.kind != CATEGORY else ():
            if columns.kind_of(column.iloc[[row]], reading) != plan.kind:
                column.iloc[row] = None
        inputs[plan.name] = plan.convert(column, reading)
    return pd.DataFrame(inputs, cells.index), cells[carried]


def _check_target(y: pd.Series) -> None:
    if y.count() < FEWEST_ROWS:
        raise ValueError(f"Only {y.count()} row(s) have a {y.name!r}; {FEWEST_ROWS} are needed.")
    if y.min() == y.max():
        raise ValueError(f"{y.name!r} is {y.max():g} in every row, and a constant has no density.")
    if y.hasnans:
        message = f"Dropped {y.isna().sum()} row(s) that have no {y.name!r}."
        warnings.warn(message, DataWarning, stacklevel=3)


def _input(column: pd.Series, forced: bool, reading: Reading) -> pd.Series:
    kind, values = columns.read(column, reading, forced)
    if kind == CATEGORY and values.hasnans:
        # One spelling of no value among several labels loses nothing. Otherwise it may be a label.
        words = columns.labels(column[values.isna()], reading, gaps=[""])
        if words.count() and (words.nunique(dropna=False) > 1 or values.nunique() < 2):
            message = (
                f"In column {column.name!r}, {names.listing(words.dropna().unique())} was read as "
                f"no value. Give --text {column.name!r} to keep it as a category."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    return values


def _several(values: Any) -> tuple[str, ...]:
    """One name or several as text, even where a name looks like a number."""
    return tuple(map(str, [values] if np.isscalar(values) else values))
