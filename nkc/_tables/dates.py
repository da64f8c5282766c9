"""Dates and times as people and spreadsheets write them."""

import re

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:(?:T|,? ){_CLOCK} ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
_YEAR = r"(?:\d{4}|\d\d)"

_IN_FIGURES = re.compile(rf"(\d{{1,2}})([-/.])(\d{{1,2}})\2({_YEAR})({_TIME})", re.IGNORECASE)
_CLEAR = re.compile(
    rf"{_WEEKDAY}(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|(?:19|20)\d\d-(?:0\d|1[012])"
    rf"|{_DAY}[- ]{_MONTH},?[- ]{_YEAR}|{_MONTH} {_DAY},? \d{{4}}|{_MONTH}[- ]\d{{4}}){_TIME}",
    re.IGNORECASE,
)
_CLOCK_ALONE = re.compile(_CLOCK, re.IGNORECASE)


def looks_like_date(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_CLEAR, _IN_FIGURES, _CLOCK_ALONE))


def day_orders(texts: list[str]) -> set[str]:
    """Which of ``dmy`` and ``mdy`` the texts allow; ``dmy`` alone if it makes no difference."""
    figures = [found for text in texts if (found := _IN_FIGURES.fullmatch(text))]
    if all(int(found[1]) == int(found[3]) for found in figures):
        return {"dmy"}
    possible = {"dmy": 3, "mdy": 1}
    orders = {name for name, month in possible.items() if all(int(f[month]) < 13 for f in figures)}
    # Wherever dates are written with dots, the day comes first.
    return {"dmy"} if "dmy" in orders and figures[0][2] == "." else orders


def parse_dates(texts: list[str], order: str) -> pd.DatetimeIndex:
    """NaT where a text is no date. Times are as written: an offset from UTC is dropped."""

    def year_first(text: str) -> str:
        text = re.sub(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$", r"\1", text)
        if _CLOCK_ALONE.fullmatch(text):
            return f"1970-01-01 {text}"
        if not (found := _IN_FIGURES.fullmatch(text)):
            return text if _CLEAR.fullmatch(text) else ""
        day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
        century = "" if len(found[4]) == 4 else "19" if int(found[4]) > 68 else "20"
        # The parser would quietly swap an impossible month with the day.
        return f"{century}{found[4]}-{month}-{day}{found[5]}" if int(month) < 13 else ""

    return pd.to_datetime([year_first(text) for text in texts], format="mixed", errors="coerce")
