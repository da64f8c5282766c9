"""Rows that sum the rows above them. A sum alone may be chance, so each needs a second sign."""

import re

import numpy as np
import pandas as pd

from nkc._tables import columns
from nkc._tables.reading import Reading

_TOTAL = re.compile(r"(grand |sub-?)?totals?\b.*|sum ?:?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average) ?:?", re.IGNORECASE)
# How far a labelled total may be from the sum of the rounded numbers above it.
_ROUNDING = 2e-3
_FOOT, _WINDOW = 4, 4096


def find(cells: pd.DataFrame, key: str, reading: Reading) -> tuple[np.ndarray, pd.Series]:
    """Which rows are totals, subtotals or closing averages, going by the numbers of column
    ``key``. Returns those numbers too.
    """
    foot = np.arange(len(cells))[2:][-_FOOT:]
    column = cells[key].copy()
    if column.dtype == object:
        column.iloc[[row for row in foot if _TOTAL.fullmatch(str(column.iat[row]))]] = None
    values = columns.convert(column, columns.NUMBER, reading)
    rows = _Rows(cells, values, reading)
    total = rows.sums()
    # The run of closing rows that are labelled unlike any data.
    for first in foot:
        data = ~total & (np.arange(len(cells)) < first)
        if (rows.unlike(data) | total)[first:].all():
            total[first:] |= [rows.closes(row, values[data]) for row in range(first, len(cells))]
            break
    return total, values


class _Rows:
    def __init__(self, cells: pd.DataFrame, values: pd.Series, reading: Reading) -> None:
        self.numbers = values.fillna(0).to_numpy()
        numeric = cells.select_dtypes("number", exclude="timedelta")
        self.others = numeric.drop(columns=values.name, errors="ignore")
        self.texts = [column.to_numpy() for _, column in cells.select_dtypes("O").items()]
        # For each column with labels or gaps, a code for each cell.
        self.codes = [gaps.astype(int) for gaps in cells.isna().to_numpy().T if gaps.any()]
        self.categories = False
        for _, column in cells.select_dtypes(["O", "string", "category"]).items():
            codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
            repeats = 2 * len(distinct) <= len(column) + 2
            if repeats and columns.kind_of(pd.Series(distinct[:50]), reading) == columns.CATEGORY:
                self.categories = True
            else:
                # Where most cells are new, only a cell of another sort stands out.
                sorts = [text[:1].isalpha() + 2 * bool(re.search(r"\d", text)) for text in distinct]
                codes = np.array([*sorts, -1])[codes]
            self.codes.append(codes + 1)

    def say(self, row: int, word: re.Pattern[str]) -> bool:
        return any(word.fullmatch(str(column[row]).strip()) for column in self.texts)

    def unlike(self, data: np.ndarray) -> np.ndarray:
        """The rows with a label or a gap that none of the rows of ``data`` has."""
        apart = np.zeros(len(data), dtype=bool)
        for codes in self.codes:
            apart |= np.bincount(codes, data)[codes] == 0
        return apart

    def sums(self) -> np.ndarray:
        """The rows that sum all the data above them, or the data since the last such row."""
        numbers, total = self.numbers, np.zeros(len(self.numbers), dtype=bool)
        above, terms = np.cumsum(numbers) - numbers, np.cumsum(numbers != 0) - (numbers != 0)
        firsts = [np.unique(codes, return_index=True) for codes in self.codes]
        seen = [dict(zip(*pair, strict=True)) for pair in firsts]
        labelled, start, position, counted = [], 0, 0, 0.0
        while position < len(numbers):
            rows = np.arange(position, min(position + _WINDOW, len(numbers)))
            position = rows[-1] + 1
            errors = abs(numbers[rows] - above[rows] + [[above[start]], [counted]])
            for row in rows[errors.min(axis=0) < _ROUNDING * abs(numbers[rows])]:
                error, first = min(zip(errors[:, row - rows[0]], (start, 0), strict=True))
                count, exact = terms[row] - terms[first], error <= 1e-9 * abs(numbers[row])
                earliest = [at[codes[row]] for at, codes in zip(seen, self.codes, strict=True)]
                striking = count > 2 and self._is_striking(start, row, exact)
                new_label, totals_label = row in earliest, total[earliest].any()
                if (striking and new_label) or totals_label or self.say(row, _TOTAL):
                    labelled.append(row)
                elif not (
                    striking and exact and count > 4 and self._others_agree(first, row, total)
                ):
                    continue
                total[row], start, position = True, row + 1, row + 1
                counted += numbers[row]
                break
        # A label that data further down has too was no sign after all.
        unlike = self.unlike(~total)
        total[labelled] = [unlike[row] or self.say(row, _TOTAL) for row in labelled]
        if total.sum() == 1:
            total[total] = self._stands_alone(int(total.argmax()))
        return total

    def _stands_alone(self, row: int) -> bool:
        """One short sum is a likely coincidence in a table that has other numbers as large."""
        value, sizes = self.numbers[row], abs(self.numbers)
        precise = value != float(f"{value:.3g}") and np.isclose(
            self.numbers[:row].sum(), value, 1e-9, 0
        )
        agree = _last_adds_up(self.others.iloc[: row + 1].to_numpy(float, na_value=0)).any()
        return bool(np.sum(sizes >= abs(value)) == 1 or precise or agree or self.say(row, _TOTAL))

    def _is_striking(self, start: int, row: int, exact: bool) -> bool:
        """Short numbers of both signs often add up to another, so it must be large or precise."""
        value, before = self.numbers[row], self.numbers[max(start, row - _WINDOW) : row]
        return abs(value) > abs(before).max(initial=0) or (exact and value != float(f"{value:.3g}"))

    def _others_agree(self, first: int, row: int, total: np.ndarray) -> bool:
        """With no label of its own, a total has no category, and another column adds up too."""
        if self.categories:
            return False
        part = self.others.iloc[first : row + 1].to_numpy(float, na_value=0)[
            ~total[first : row + 1]
        ]
        return bool(_last_adds_up(part).any()) if part.size else len(part) > 8

    def closes(self, row: int, data: pd.Series) -> bool:
        """A closing row may also be a mean, or a total by its name alone."""
        value, named = self.numbers[row], self.say(row, _MEAN)
        near = abs(value - data.mean()) < data.std() * (0.5 if named else 0.01)
        # With no name to show it, the mean must be right to its last figure.
        decimals = len(f"{value:.12f}".rstrip("0").partition(".")[2])
        rounded = abs(value - data.mean()) <= 0.51 * 10.0**-decimals + 1e-9 * abs(value)
        is_mean = near and (named or (rounded and value not in data.to_numpy()))
        is_sum = abs(value - data.sum()) < _ROUNDING * abs(value)
        return self.say(row, _TOTAL) or (len(data) > 4 and (is_mean or is_sum))


def _last_adds_up(part: np.ndarray) -> np.ndarray:
    """For each column, whether its last row sums the others."""
    return np.isclose(part[:-1].sum(axis=0), part[-1], 1e-9, 0) & (part[-1] != 0)
