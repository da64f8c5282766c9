"""What is known about how a table is written."""

from dataclasses import asdict, dataclass, field
from typing import Self

import pandas as pd


@dataclass
class Habits:
    """What was given or found for one table. A model keeps them, to settle ties in later ones."""

    decimal: str | None = None
    # By the plain name of the column.
    date_orders: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    # Models of format 1 drop time zones, and know no two-digit year that comes first.
    old_dates: bool = False

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls(**frame.attrs.get("nkc", {}))


@dataclass
class Reading:
    """One reading of one table. The first fields are the flags, which bind."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    # Those of the training table at first; reading adds what it finds.
    habits: Habits = field(default_factory=Habits)
    # The mark that the table shows beyond doubt, and the one for a column that could have either.
    shown_decimal: str | None = None
    likely_decimal: str | None = None
    # Whether advice should name the command line's flags, or what to do in pandas.
    flags: bool = False

    def record_in(self, frame: pd.DataFrame) -> None:
        """As plain values, which pandas can copy, compare and save with the frame."""
        decimal = self.shown_decimal or self.habits.decimal
        found = {"decimal": decimal, "missing": self.missing, "header_line": self.header_line}
        frame.attrs["nkc"] = asdict(self.habits) | found
