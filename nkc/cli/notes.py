"""Warnings about the data, given once and in the commands' terms."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from nkc._checks import DataWarning
from nkc.cli.wording import number

# The model's advice is for Python and the shell alike.
_ADVICE = {
    r"pass bounds=\(0, None\), or --min 0\.$": "give --min 0.",
    r"Pass groups=, or --group\.$": "Give --group with the column that names the subject.",
    r"fit with time=X\[(.*)\], or --time\.$": r"fit with --time \1.",
}


@contextmanager
def noting() -> Iterator[list[str]]:
    """Collect the warnings about the data, and print each once. A failure carries them along."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        try:
            yield notes
        except ValueError as error:
            # A wrong guess at the encoding, say, may be the cause.
            for note in _texts(caught):
                error.add_note(f"Warning: {note}")
            raise
    notes += _texts(caught)
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)


@contextmanager
def about_file(name: str) -> Iterator[None]:
    """Errors and warnings say that they concern this second file."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except ValueError as error:
        raise ValueError(f"--test {name}: {error}") from error
    finally:
        for text in _texts(caught):
            warnings.warn(f"--test {name}: {text}", DataWarning, stacklevel=3)


def _texts(caught: list[warnings.WarningMessage]) -> list[str]:
    texts = (str(w.message) for w in caught if issubclass(w.category, DataWarning))
    return [*dict.fromkeys(map(_reworded, texts))]


def _reworded(text: str) -> str:
    for pattern, advice in _ADVICE.items():
        text = re.sub(pattern, advice, text)
    return re.sub(r"(?<= is exactly )-?[\d.]+e[-+]\d+", lambda it: number(float(it[0]), 6), text)
