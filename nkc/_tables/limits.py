"""How large a table may be."""

MOST = {
    "bytes": 8 * 10**9,
    "bytes of unpacked xlsx": 10**9,
    # A workbook unpacks to some ten or twenty times its size.
    "times the packed size": 100,
    "bytes in a line": 16_000_000,
    "rows": 50_000_000,
    "columns": 1000,
    "cells": 400_000_000,
    "characters in a cell": 1_000_000,
}


class TooLarge(ValueError):
    pass


def check(unit: str, count: int, place: object = "The table") -> None:
    if count > MOST[unit]:
        raise TooLarge(
            f"{place} is too large: its size reaches {count:,} {unit}; the limit is {MOST[unit]:,}."
        )


def check_shape(rows: int, columns: int, place: object) -> None:
    for unit, count in {"columns": columns, "rows": rows, "cells": rows * columns}.items():
        check(unit, count, place)
