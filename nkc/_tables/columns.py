"""What a column holds: numbers, dates or categories, whether typed or written as text."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from nkc._tables import dates
from nkc._tables.numbers import has_unit, parse_number

NUMBER, DATE, CATEGORY = "number", "date", "category"

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n"]
    + ["-", "--", "–", "—", "?", ".", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!"]
)
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# Full-width forms of ASCII, and the zero-width space.
_LOOKALIKES = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x200B: None}
_SAMPLE = 2000


@dataclass(frozen=True)
class Reading:
    """How to read text. ``decimal`` is binding; ``likely_decimal`` only breaks ties."""

    decimal: str | None = None
    likely_decimal: str | None = None
    date_order: str | None = None
    missing: frozenset[str] = MISSING
    # Whether advice should name the command line's flags, or what to do in pandas.
    flags: bool = False


def kind_of(column: pd.Series, reading: Reading) -> str:
    """Text that is mostly numbers or dates is of that kind, so a stray word in it is an error."""
    column = _typed(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY
    if types.is_datetime64_any_dtype(column):
        return DATE
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return NUMBER
    counts = Counter(labels(column, reading).dropna().iloc[:_SAMPLE])
    if all(text.lower() in _TRUTHS for text in counts):
        return NUMBER

    def mostly(matching: Iterable[str]) -> bool:
        # By rows or by distinct values: one word for "unknown" can fill most of a column.
        found = list(matching)
        by_rows = 2 * sum(counts[text] for text in found) >= counts.total()
        return by_rows or (len(found) > 2 and 2 * len(found) > len(counts))

    if mostly(text for text in counts if _marks(text)):
        return NUMBER
    if mostly(filter(dates.looks_like_date, counts)):
        return DATE
    return NUMBER if len(counts) > 20 and mostly(filter(has_unit, counts)) else CATEGORY


def convert(column: pd.Series, kind: str, reading: Reading) -> pd.Series:
    """As floats, as times without a zone, or as a categorical of text."""
    if kind == CATEGORY:
        return labels(column, reading).astype("category")
    column = _typed(column)
    if kind == DATE and types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None)
    if kind == NUMBER and types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported, as in column {column.name!r}.")
    if kind == NUMBER and types.is_numeric_dtype(column):
        values = pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    else:
        texts = labels(column, reading)
        values = (_numbers if kind == NUMBER else _dates)(texts, reading)
    if kind == NUMBER and np.isinf(values).any():
        _refuse(labels(column, reading), np.isinf(values), "a finite number", reading)
    return values


def labels(column: pd.Series, reading: Reading) -> pd.Series:
    """Each value as tidy text, or None where it is missing."""

    def label(value: Any) -> str | None:
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
        text = " ".join(unicodedata.normalize("NFC", str(value)).translate(_LOOKALIKES).split())
        return None if text.lower() in reading.missing else text

    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise ValueError(f"Column {column.name!r} holds lists or the like, not values.") from None
    texts = np.array([*map(label, distinct), None], dtype=object)
    return pd.Series(texts[codes], column.index, dtype=object, name=column.name)


def decimal_marks(column: pd.Series) -> set[str]:
    """The decimal marks under which all the numbers in a column of text can be read."""
    found = (_marks(text) for text in labels(column.iloc[:_SAMPLE], Reading()).dropna().unique())
    return {".", ","}.intersection(*filter(None, found))


def _typed(column: pd.Series) -> pd.Series:
    """Objects that are all numbers, or all dates, under their proper type."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype != object:
        return column
    found = types.infer_dtype(column, skipna=True)
    if found in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return column.where(column.notna(), np.nan).astype(float)
    return column


def _marks(text: str) -> set[str]:
    return {mark for mark in ".," if parse_number(text, mark) is not None}


def _numbers(texts: pd.Series, reading: Reading) -> pd.Series:
    distinct = list(texts.dropna().unique())
    if all(text.lower() in _TRUTHS for text in distinct):
        return texts.map({text: _TRUTHS[text.lower()] for text in distinct}).astype(float)
    readings = {
        mark: {text: value for text in distinct if (value := parse_number(text, mark)) is not None}
        for mark in reading.decimal or ".,"
    }
    best = max(readings, key=lambda mark: (len(readings[mark]), mark == reading.likely_decimal))
    values = texts.map(readings[best]).astype(float)
    _refuse(
        texts, values.isna() & texts.notna(), f"a number with the decimal mark {best!r}", reading
    )
    if not reading.likely_decimal and len(readings.get(",", ())) == len(readings.get(".", ())) > 0:
        for text in (text for text in distinct if readings["."][text] != readings[","].get(text)):
            advice = (
                "Give --decimal . or --decimal ," if reading.flags else "Convert it to numbers."
            )
            raise ValueError(
                f"In column {texts.name!r}, {text!r} could be {readings['.'][text]:.15g} or "
                f"{readings[','][text]:.15g}. {advice}"
            )
    return values


def _dates(texts: pd.Series, reading: Reading) -> pd.Series:
    distinct = list(texts.dropna().unique())
    orders = {reading.date_order} if reading.date_order else dates.day_orders(distinct)
    if len(orders) > 1:
        advice = "Give --date-order dmy or mdy." if reading.flags else "Use pandas.to_datetime."
        raise ValueError(
            f"In column {texts.name!r}, dates such as {distinct[0]!r} could have the day or the "
            f"month first. {advice}"
        )
    order = min(orders, default="dmy")
    parsed = dates.parse_dates([*distinct, ""], order)
    values = pd.Series(parsed[pd.Index(distinct).get_indexer(pd.Index(texts))], texts.index)
    _refuse(texts, values.isna() & texts.notna(), "a date like the others", reading)
    return values.rename(texts.name)


def _refuse(texts: pd.Series, bad: Any, wanted: str, reading: Reading) -> None:
    if not bad.any():
        return
    place, text = next(iter(texts[bad].items()))
    text, others = str(text)[:60], f" (and {bad.sum() - 1} more)" if bad.sum() > 1 else ""
    advice = (
        f"Correct it, or give --missing {text!r} if it means no value, or --text {texts.name!r} "
        "when fitting if the column holds categories."
        if reading.flags
        else "Correct it, make it NaN, or use .astype('category') if the column holds categories."
    )
    where = f"{texts.index.name if reading.flags else 'row'} {place}"
    raise ValueError(
        f"In column {texts.name!r}, {where}: {text!r}{others} is not {wanted}. {advice}"
    )
