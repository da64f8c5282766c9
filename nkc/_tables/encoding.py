"""Learning how to turn each column into numbers, and doing so."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from nkc._checks import DataWarning
from nkc._tables import columns, names
from nkc._tables.columns import CATEGORY, DATE, Reading

MOST_COLUMNS = 1000
MOST_CATEGORIES = 500
MOST_FEATURES = 3000

_READING = Reading(likely_decimal=".")
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|index|key)|row[\W_]?(names?|number)?|unnamed: \d+)|.*[a-z](Id|ID)"
)


Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Plan:
    """How one column is encoded. ``gaps`` says whether it was ever missing.

    Categories have ``levels``. Numbers and dates have a ``fill`` for their gaps, and dates the
    lengths in days of their ``cycles``.
    """

    name: str
    kind: Kind
    gaps: bool
    levels: tuple[str, ...] = ()
    fill: float = 0.0
    cycles: tuple[float, ...] = ()


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns; the limit is {MOST_COLUMNS:,}.")


def learn(frame: pd.DataFrame) -> list[Plan]:
    """Plans for the columns that can inform a prediction."""
    check_width(frame.shape[1])
    if frame.columns.has_duplicates:
        names.find(str(frame.columns[frame.columns.duplicated()][0]), frame.columns)
    plans: list[Plan] = []
    left_out: dict[str, list[str]] = {}
    for label, column in frame.items():
        kind = columns.kind_of(column, _READING)
        values = columns.convert(column, kind, _READING)
        if reason := _uninformative(str(label), kind, values):
            left_out.setdefault(reason, []).append(str(label))
        else:
            plans.append(_plan(str(label), kind, values))
    if (count := len(feature_names(plans))) > MOST_FEATURES:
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
    return plans


def feature_names(plans: list[Plan]) -> list[str]:
    """For each column of the encoded array, the name of the column that it comes from."""
    return [
        plan.name
        for plan in plans
        for _ in range((len(plan.levels) or 1) + 2 * len(plan.cycles) + plan.gaps)
    ]


def encode(frame: pd.DataFrame, plans: list[Plan]) -> tuple[np.ndarray, np.ndarray]:
    """The inputs (n, features), and which rows hold a category or a gap that training lacked."""
    parts, unfamiliar, news = [], np.zeros(len(frame), dtype=bool), []
    for plan in plans:
        column = frame[names.find(plan.name, frame.columns)]
        values = columns.convert(column, plan.kind, _READING)
        missing = values.isna().to_numpy()
        if plan.kind == CATEGORY:
            codes = _codes(values, plan.levels)
            parts.append(codes[:, None] == np.arange(len(plan.levels)))
            if (unseen := (codes < 0) & ~missing).any():
                unfamiliar |= unseen
                news.append(f"column {plan.name!r} has {names.listing(values[unseen].unique())}")
        else:
            numbers = np.where(missing, plan.fill, _as_numbers(values, plan.kind))
            angles = 2 * np.pi * (numbers[:, None] / np.array(plan.cycles) % 1)
            parts += [numbers, np.sin(angles), np.cos(angles)]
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


def _plan(name: str, kind: str, values: pd.Series) -> Plan:
    plan = Plan(name, cast(Kind, kind), bool(values.isna().any()))
    present = values.dropna()
    if kind == CATEGORY:
        # In order of appearance, so that respelling the labels changes nothing.
        levels = tuple(present.unique())
        if len(levels) > MOST_CATEGORIES:
            raise ValueError(
                f"Column {name!r} has {len(levels):,} categories; the limit is {MOST_CATEGORIES}. "
                "Merge the rare ones, or drop the column."
            )
        return replace(plan, levels=levels)
    numbers = _as_numbers(present, kind)
    # A cycle counts if the dates go round it and fall at different points of it.
    cycles = tuple(
        days
        for days in (1.0, 7.0, 365.2425)
        if kind == DATE and np.ptp(numbers) >= 0.9 * days and np.ptp(numbers % days) > 1e-6
    )
    return replace(plan, fill=float(np.median(numbers)), cycles=cycles)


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
