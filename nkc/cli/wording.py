"""Numbers and cells as people write them."""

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


def cell(value: Any, digits: int = 6) -> str:
    """An input's value. One of four figures may be a year, and gets no comma."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, float):
        return number(value, digits).replace(",", "" if abs(value) < 10_000 else ",")
    return str(value).removesuffix(" 00:00:00")
