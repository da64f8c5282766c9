"""From a user's file to typed inputs, for fitting or for predicting."""

import os
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nkc._checks import DataWarning, check_choice
from nkc._tables import columns, dates, layout, names, totals
from nkc._tables.columns import CATEGORY, NUMBER
from nkc._tables.encoding import Plan
from nkc._tables.files import read_cells
from nkc._tables.reading import Habits, Reading
from nkc._tables.sample import Sample, read_role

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
    keep_totals: bool = False,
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
    sample = read_sample(
        path, str(target), {}, reading, _several(drop), _several(text), keep_totals
    )
    return sample.X, sample.y


def read_sample(
    path: Any,
    target: str,
    roles: Mapping[str, str],
    reading: Reading,
    drop: Sequence[str],
    text: Sequence[str],
    keep_totals: bool,
) -> Sample:
    """The rows to fit to. ``roles`` names columns, of which only the time is also an input."""
    cells = read_cells(path, reading, [target], [*text, *_as_labels(roles)])
    target = names.find(target, cells.columns)
    roles = {role: names.find(name, cells.columns) for role, name in roles.items()}
    if len({target, *roles.values()}) <= len(roles):
        flags = ", ".join(f"--{role}" for role in ("target", *roles))
        raise ValueError(f"Each of {flags} needs a column of its own.")
    unwanted = {target, *(names.find(name, cells.columns) for name in drop)}
    unwanted |= {name for role, name in roles.items() if role != "time"}
    forced = {names.find(name, cells.columns) for name in text}
    if target in forced or columns.kind_of(cells[target], reading) != NUMBER:
        examples = names.listing(columns.labels(cells[target], reading).dropna().unique(), 3)
        raise ValueError(f"The target {target!r} must hold numbers, not text such as {examples}.")
    if cells.shape[1] == len(unwanted):
        raise ValueError(f"{path} has no column to predict {target!r} from.")
    rows = _usable_rows(cells, target, roles, reading, keep_totals, FEWEST_ROWS)
    if (y := rows.y).min() == y.max():
        raise ValueError(f"{y.name!r} is {y.max():g} in every row, and a constant has no density.")
    inputs = {
        name: _input(column, name in forced, reading)
        for name, column in rows.X.items()
        if name not in unwanted
    }
    X = pd.DataFrame(inputs)
    reading.record_in(X)
    return replace(rows, X=X)


def read_test_sample(
    path: Any, like: Sample, plans: list[Plan], reading: Reading, keep_totals: bool
) -> Sample:
    """Rows to score a model on, read as its training rows were."""
    reading = replace(reading, habits=deepcopy(Habits.of(like.X)))
    roles = {role: str(column.name) for role, column in like.roles.items()}
    as_text = [*_as_labels(roles), *(plan.name for plan in plans if plan.kind == CATEGORY)]
    cells = read_cells(path, reading, [str(like.y.name), *(plan.name for plan in plans)], as_text)
    target = names.find(str(like.y.name), cells.columns)
    roles = {role: names.find(name, cells.columns) for role, name in roles.items()}
    rows = _usable_rows(cells, target, roles, reading, keep_totals, fewest=2)
    inputs = {p.name: p.convert(rows.X[names.find(p.name, cells.columns)], reading) for p in plans}
    return Sample(pd.DataFrame(inputs, rows.y.index), rows.y.rename(like.y.name), rows.roles)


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


def _as_labels(roles: Mapping[str, str]) -> list[str]:
    """The groups 7 and 007 differ."""
    return [roles["group"]] if "group" in roles else []


def _usable_rows(
    cells: pd.DataFrame,
    target: str,
    roles: Mapping[str, str],
    reading: Reading,
    keep_totals: bool,
    fewest: int,
) -> Sample:
    """The cells, less the totals and the rows with no target or no weight."""
    if keep_totals:
        total, y = np.zeros(len(cells), bool), columns.convert(cells[target], NUMBER, reading)
    else:
        total, y = totals.find(cells, target, reading)
    reason = "a total of the rows above. If that is chance, give --keep-totals"
    layout.warn_of_lines(cells.index[total], "Left out", reason)
    kept = y.notna().to_numpy() & ~total
    rows = Sample(cells, y, {}) if kept.all() else Sample(cells[kept], y[kept], {})
    rows.roles.update({role: read_role(role, rows.X[n], reading) for role, n in roles.items()})
    if weightless := np.sum(rows.weights == 0):
        rows = rows.take(rows.weights > 0)
    if len(rows) < fewest:
        also = " and a weight above 0" if weightless else ""
        raise ValueError(f"Only {len(rows)} row(s) have a {target!r}{also}; {fewest} are needed.")
    for count, lacking in ((np.sum(~kept & ~total), f"no {target!r}"), (weightless, "weight 0")):
        if count:
            warnings.warn(f"Dropped {count} row(s) that have {lacking}.", DataWarning, stacklevel=4)
    return rows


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
