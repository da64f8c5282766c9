"""Numbers as people and spreadsheets write them."""

import re

_CURRENCY = r"[$€£¥₹]"
_SPACES = " '’"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of three, or the Indian grouping of twos before the last three.
    threes = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+"
    whole = rf"\d+|{threes}|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+])?(?:{_CURRENCY}\s?)?(?P<inner_sign>-)?"
        rf"(?=[{decimal}]?\d)(?P<whole>{whole})?(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?:[eE](?P<power>[-+]?\d{{1,4}}))?(?P<last_sign>-)?"
        rf"\s?(?:(?P<percent>%)|{_CURRENCY})?(?(open)\))",
        re.ASCII,
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_WITH_UNIT = re.compile(r"[-+]?[\d.,]*\d\s?[^\W\d_]{1,8}(/\w+)?")


def parse_number(text: str, decimal: str) -> float | None:
    """The number under this decimal mark, or None. ``12%`` is 0.12, and ``(5)`` is −5."""
    text = text.translate(_TYPOGRAPHY)
    if _INFINITY.fullmatch(text):
        return float(text)
    if not (found := _PATTERNS[decimal].fullmatch(text)):
        return None
    negative = found["open"] or "-" in (found["sign"], found["inner_sign"], found["last_sign"])
    power = int(found["power"] or 0) - 2 * bool(found["percent"])
    whole = re.sub(r"\D", "", found["whole"] or "0")
    return float(f"{'-' if negative else ''}{whole}.{found['fraction'] or 0}e{power}")


def has_unit(text: str) -> bool:
    return bool(_WITH_UNIT.fullmatch(text))
