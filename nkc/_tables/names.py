"""Finding a column by its name."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def plain(name: Any) -> str:
    """A name without its letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find(name: str, columns: Iterable[Any]) -> Any:
    """The column with exactly this name, or else the only one that differs from it in style."""
    labels = list(columns)
    matches = [label for label in labels if str(label) == name]
    matches = matches or [label for label in labels if plain(label) == plain(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"More than one column is named {name!r}. Rename all but one.")
    by_plain = {plain(label): label for label in labels}
    nearest = get_close_matches(plain(name), by_plain, n=1)
    hint = f" Did you mean {by_plain[nearest[0]]!r}?" if nearest else ""
    raise ValueError(f"There is no column {name!r}.{hint} The columns are {listing(labels)}.")


def listing(values: Iterable[Any], most: int = 8) -> str:
    texts = [repr(str(value)[:60]) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if texts[most:] else "")
