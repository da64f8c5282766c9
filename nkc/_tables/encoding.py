"""Learning how to turn each column into numbers, and doing so."""

import re
import warnings
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nkc._checks import DataWarning
from nkc._tables import columns, level_means, limits, names
from nkc._tables.columns import CATEGORY, DATE, MISSING, Kind
from nkc._tables.reading import Habits, Reading

# A column with more categories than this gets their mean targets, and no flags.
MOST_FLAGS = 500
MOST_CATEGORIES = 100_000
MOST_FEATURES = 3000

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|index|key)|row[\W_]?(names?|number)?|unnamed: \d+)|.*[a-z](Id|ID)"
)


@dataclass(frozen=True)
class Plan:
    """How one column is encoded. ``gaps`` says whether it was ever missing.

    Categories have ``levels``. Numbers and dates have a ``fill`` for their gaps, and dates the
    lengths in days of their ``cycles``. Dates are ``zoned`` if they came with a time zone.
    With ``summaries``, each level is encoded as its entry there, and not as a flag.
    """

    name: str
    kind: Kind
    gaps: bool
    levels: tuple[str, ...] = ()
    fill: float = 0.0
    cycles: tuple[float, ...] = ()
    zoned: bool = False
    summaries: tuple[tuple[float, ...], ...] = ()

    @property
    def width(self) -> int:
        """The number of columns that it becomes."""
        own = len(self.summaries[0] if self.summaries else self.levels) or 1
        return own + 2 * len(self.cycles) + self.gaps

    def convert(self, column: pd.Series, reading: Reading) -> pd.Series:
        """A word that was a category in training does not mean no value."""
        gaps = MISSING.difference(map(str.lower, self.levels))
        return columns.convert(column, self.kind, reading, gaps)


def learn(frame: pd.DataFrame) -> tuple[list[Plan], Habits]:
    """Plans for the columns that can inform a prediction, and how their text was written."""
    limits.check("columns", frame.shape[1])
    reading = Reading(habits=Habits.of(frame))
    columns.settle_decimal(columns.samples(frame), reading)
    reading = _reading(
        replace(reading.habits, decimal=reading.habits.decimal or reading.shown_decimal)
    )
    if frame.columns.has_duplicates:
        names.find(str(frame.columns[frame.columns.duplicated()][0]), frame.columns)
    plans: list[Plan] = []
    left_out: dict[str, list[str]] = {}
    for label, column in frame.items():
        kind, values = columns.read(column, reading)
        if reason := _uninformative(str(label), kind, values):
            left_out.setdefault(reason, []).append(str(label))
        else:
            plans.append(_plan(str(label), kind, values))
    if (count := sum(p.width for p in plans if len(p.levels) <= MOST_FLAGS)) > MOST_FEATURES:
        raise ValueError(
            f"With each category counted as a column the table has {count:,} columns; the limit "
            f"is {MOST_FEATURES:,}. Merge rare categories, or drop columns."
        )
    if left_out:
        reasons = "; ".join(f"{names.listing(found)} ({why})" for why, found in left_out.items())
        warnings.warn(f"Not used as inputs: {reasons}.", DataWarning, stacklevel=4)
    if twins := [text for plan in plans if (text := _near_twins(plan))]:
        message = (
            f"These count as different categories, though they look alike: {'; '.join(twins)}."
        )
        warnings.warn(message, DataWarning, stacklevel=4)
    return plans, reading.habits


def feature_names(plans: list[Plan]) -> list[str]:
    """For each column of the encoded array, the name of the column that it comes from."""
    return [plan.name for plan in plans for _ in range(plan.width)]


def encode_training(
    frame: pd.DataFrame, plans: list[Plan], habits: Habits, y: np.ndarray, fold: np.ndarray
) -> tuple[list[Plan], np.ndarray]:
    """The plans with their summaries of y (n, k), and inputs in which no row sees its own y."""
    plans, crossed = [*plans], {}
    for i, plan in enumerate(plans):
        if len(plan.levels) > MOST_FLAGS:
            values = plan.convert(frame[names.find(plan.name, frame.columns)], _reading(habits))
            table, crossed[plan.name] = level_means.learn(_codes(values, plan.levels), y, fold)
            plans[i] = replace(plan, summaries=tuple(map(tuple, table.tolist())))
    inputs = encode(frame, plans, habits)[0]
    for name, rows in crossed.items():
        first = feature_names(plans).index(name)
        inputs[:, first : first + rows.shape[1]] = rows
    return plans, inputs


def encode(frame: pd.DataFrame, plans: list[Plan], habits: Habits) -> tuple[np.ndarray, np.ndarray]:
    """The inputs (n, features), and which rows hold a category or a gap that training lacked."""
    parts, unfamiliar, news = [], np.zeros(len(frame), dtype=bool), []
    reading = _reading(habits)
    for plan in plans:
        values = plan.convert(frame[names.find(plan.name, frame.columns)], reading)
        missing = values.isna().to_numpy()
        if plan.kind == CATEGORY:
            codes = _codes(values, plan.levels)
            if plan.summaries:
                parts.append(np.where(codes[:, None] < 0, 0, np.array(plan.summaries)[codes]))
            else:
                parts.append(codes[:, None] == np.arange(len(plan.levels)))
            if (unseen := (codes < 0) & ~missing).any():
                unfamiliar |= unseen
                news.append(f"column {plan.name!r} has {names.listing(values[unseen].unique())}")
        else:
            numbers = np.where(missing, plan.fill, _as_numbers(values, plan.kind))
            angles = 2 * np.pi * (numbers[:, None] / np.array(plan.cycles) % 1)
            parts += [numbers, np.sin(angles), np.cos(angles)]
            if plan.kind == DATE and plan.zoned != bool(values.dt.tz) and not missing.all():
                message = (
                    f"Column {plan.name!r} has {'no' if plan.zoned else 'a'} time zone, unlike in "
                    "training. The times that lack one are taken to be in UTC."
                )
                warnings.warn(message, DataWarning, stacklevel=4)
        if plan.gaps:
            parts.append(missing)
        elif missing.any():
            unfamiliar |= missing
            news.append(f"column {plan.name!r} has missing values")
    if news:
        warnings.warn(
            f"{unfamiliar.sum()} row(s) hold something not seen in training, so their predictions "
            f"are less reliable: {'; '.join(news)}.",
            DataWarning,
            stacklevel=4,
        )
    # With no informative column, a constant leaves a model of y alone.
    return np.column_stack(parts or [np.zeros(len(frame))]).astype(float, copy=False), unfamiliar


def _reading(habits: Habits) -> Reading:
    return Reading(habits=deepcopy(habits), likely_decimal=habits.decimal or ".")


def _uninformative(name: str, kind: str, values: pd.Series) -> str | None:
    if values.nunique(dropna=False) < 2:
        return "the same in every row"
    present = values.dropna()
    if kind == DATE or len(present) < 10 or present.nunique() <= 0.9 * len(present):
        return None
    # Distinct whole numbers can be years or counts, so they need the name as well.
    if kind == CATEGORY or (_IDENTIFIER.fullmatch(name) and (present % 1 == 0).all()):
        return "an identifier, different in nearly every row"
    return None


def _plan(name: str, kind: Kind, values: pd.Series) -> Plan:
    plan = Plan(name, kind, bool(values.isna().any()))
    present = values.dropna()
    if kind == CATEGORY:
        # In order of appearance, so that respelling the labels changes nothing.
        levels = tuple(present.unique())
        if len(levels) > MOST_CATEGORIES:
            raise ValueError(
                f"Column {name!r} has {len(levels):,} categories; the limit is "
                f"{MOST_CATEGORIES:,}. Merge the rare ones, or drop the column."
            )
        return replace(plan, levels=levels)
    numbers = _as_numbers(present, kind)
    # A cycle counts if the dates go round it and fall at different points of it.
    cycles = tuple(
        days
        for days in (1.0, 7.0, 365.2425)
        if kind == DATE and np.ptp(numbers) >= 0.9 * days and np.ptp(numbers % days) > 1e-6
    )
    zoned = kind == DATE and bool(values.dt.tz)
    return replace(plan, fill=float(np.median(numbers)), cycles=cycles, zoned=zoned)


def _near_twins(plan: Plan) -> str | None:
    """Labels that differ only in letter case, spaces or a full stop: perhaps a slip."""
    seen: dict[str, str] = {}
    for level in plan.levels:
        if (first := seen.setdefault(names.plain(level).rstrip("."), level)) != level:
            return f"{first!r} and {level!r} in column {plan.name!r}"
    return None


def _as_numbers(values: pd.Series, kind: str) -> np.ndarray:
    if kind == DATE:
        return (values.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return values.to_numpy(float)


def _codes(values: pd.Series, levels: tuple[str, ...]) -> np.ndarray:
    """Each value's level, or −1. Letter case matters only where the levels differ by it."""
    index = {level.casefold(): i for i, level in enumerate(levels)}
    if len(index) < len(levels):
        index = {}
    index |= {level: i for i, level in enumerate(levels)}
    known = [index.get(text, index.get(text.casefold(), -1)) for text in values.cat.categories]
    return np.array([*known, -1])[values.cat.codes]
