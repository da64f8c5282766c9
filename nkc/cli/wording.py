"""Numbers and cells as people write them."""

import re
from typing import Any

import numpy as np
import pandas as pd


def number(value: float, digits: int = 4) -> str:
    """To that many figures, but never coarser than a whole number: 11,510 and 0.0001151."""
    if not 1e-12 < abs(value) < 1e18:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def is_year(value: float) -> bool:
    return 1800 <= value <= 2200 and value % 1 == 0


def cell(value: Any) -> str:
    """An input's value. One that may be a year gets no comma."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, float):
        return f"{value:.0f}" if is_year(value) else number(value, 6)
    if isinstance(value, pd.Timestamp):
        return re.sub(r" 00:00:00(?!\.)", "", str(value)).replace("+00:00", " UTC")
    return str(value)
