"""From a user's file to typed inputs and a target."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nkc._checks import DataWarning, check_choice
from nkc._tables import columns, names
from nkc._tables.columns import CATEGORY, MISSING, NUMBER, Reading
from nkc._tables.files import read_cells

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

    The arguments are that command's flags. Rows with no target are dropped with a warning, and
    the index holds each row's line in the file.
    """
    layout: dict[str, Any] = {"delimiter": delimiter, "encoding": encoding, "sheet": sheet}
    cells = read_cells(path, [target], header_line=header_line, **layout)
    target = names.find(target, cells.columns)
    unwanted = {names.find(name, cells.columns) for name in _several(drop)} - {target}
    cells = cells.drop(columns=list(unwanted))
    reading = reading_for(cells, missing, decimal, date_order)
    forced = {names.find(name, cells.columns) for name in _several(text)}
    if target in forced or columns.kind_of(cells[target], reading) != NUMBER:
        examples = names.listing(columns.labels(cells[target], reading).dropna().unique(), 3)
        raise ValueError(f"The target {target!r} must hold numbers, not text such as {examples}.")
    if cells.shape[1] < 2:
        raise ValueError(f"{path} has no column to predict {target!r} from.")
    y = columns.convert(cells[target], NUMBER, reading)
    if y.count() < FEWEST_ROWS:
        raise ValueError(f"Only {y.count()} row(s) have a {target!r}; {FEWEST_ROWS} are needed.")
    if y.nunique() == 1:
        raise ValueError(f"{target!r} is {y.max():g} in every row, and a constant has no density.")
    if y.hasnans:
        message = f"Dropped {y.isna().sum()} row(s) that have no {target!r}."
        warnings.warn(message, DataWarning, stacklevel=2)
    inputs = cells.drop(columns=target)[y.notna()]
    kinds = {
        str(name): CATEGORY if name in forced else columns.kind_of(column, reading)
        for name, column in inputs.items()
    }
    return typed(inputs, kinds, reading), y.dropna()


def reading_for(
    cells: pd.DataFrame, missing: Sequence[str], decimal: str | None, date_order: str | None
) -> Reading:
    """A number such as 1,234 is read as the file's other numbers are, if those agree."""
    check_choice("decimal mark", decimal or ".", (".", ","))
    check_choice("date order", date_order or "dmy", ("dmy", "mdy"))
    written = [c for _, c in cells.items() if any(isinstance(cell, str) for cell in c.iloc[:200])]
    numeric = [c for c in written if columns.kind_of(c, Reading()) == NUMBER]
    evidence = {min(marks) for marks in map(columns.decimal_marks, numeric) if len(marks) == 1}
    commas = any(column.astype(str).str.contains(",", regex=False).any() for column in numeric)
    if not evidence and not commas and cells.attrs.get("delimiter") != ";":
        evidence = {"."}
    return Reading(
        decimal=decimal,
        likely_decimal=evidence.pop() if len(evidence) == 1 else None,
        date_order=date_order,
        missing=MISSING | {" ".join(word.lower().split()) for word in _several(missing)},
        flags=True,
    )


def typed(cells: pd.DataFrame, kinds: Mapping[str, str], reading: Reading) -> pd.DataFrame:
    """The named columns, each converted to its kind."""
    converted = {
        name: columns.convert(cells[names.find(name, cells.columns)], kind, reading)
        for name, kind in kinds.items()
    }
    return pd.DataFrame(converted, cells.index)


def _several(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values
