"""Reading a user's table from CSV, TSV, xlsx or Parquet, as people really save them."""

import codecs
import csv
import gzip
import io
import os
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from nkc._checks import DataWarning, check_choice
from nkc._tables.encoding import check_width
from nkc._tables.names import listing, plain

# A row's number in the file, counted from 1, and its cells.
Line = tuple[int, list[Any]]

# In order of preference: a comma also occurs inside numbers and text.
_DELIMITERS = "\t;|,"
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average)\s*:?", re.IGNORECASE)
_TOP_ROWS = 50


def read_cells(
    path: str | os.PathLike[str],
    wanted: Sequence[str] = (),
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
) -> pd.DataFrame:
    """The cells under their header, not yet interpreted, indexed by their line in the file.

    ``wanted`` are column names that help to find the header. ``attrs["delimiter"]`` is set.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise OSError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file.") from error
    if content.startswith(b"PAR1"):
        with _through_extra(path, "Parquet", "pyarrow"):
            frame = pd.read_parquet(io.BytesIO(content))
        check_width(frame.shape[1])
        frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    if content.startswith(b"PK\x03\x04"):
        lines = _sheet_lines(path, content, sheet)
    else:
        lines, delimiter = _text_lines(path, _decode(path, content, encoding), delimiter)
    frame = _under_header(path, [line for line in lines if _filled(line[1])], wanted, header_line)
    frame.attrs["delimiter"] = delimiter
    return frame


@contextmanager
def _through_extra(path: Any, kind: str, library: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ImportError(
            f'Reading {kind} needs {library}, which the extra "formats" brings: '
            'pip install ".[formats]" in a clone of nkc.'
        ) from None
    except Exception as error:
        raise ValueError(
            f"{path} is not a readable {kind} file ({type(error).__name__})."
        ) from error


def _sheet_lines(path: Any, content: bytes, sheet: str | None) -> list[Line]:
    with _through_extra(path, "xlsx", "openpyxl"):
        book = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    filled = [name for name, cells in book.items() if cells.size]
    if sheet is None and len(filled) > 1:
        raise ValueError(f"{path} has the sheets {listing(filled)}. Choose one with --sheet.")
    name = sheet or (filled or list(book))[0]
    check_choice("sheet", name, book)
    return list(enumerate(book[name].fillna("").to_numpy().tolist(), 1))


def _decode(path: Any, content: bytes, encoding: str | None) -> str:
    if not encoding:
        encoding = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    for name, zeros in (("utf-16-le", content[1:200:2]), ("utf-16-be", content[:200:2])):
        if not encoding and zeros.count(0) > 0.8 * len(zeros) > 0:
            encoding = name
    for name in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            # Old DOS programs end a file with Ctrl-Z.
            text = content.decode(name).replace("\ufeff", "").rstrip("\x1a")
        except UnicodeError:
            continue
        except LookupError:
            raise ValueError(f"There is no encoding {name!r}.") from None
        if not re.search(r"[\x00-\x08\x0e-\x1a]", text):
            return text
    raise ValueError(
        f"{path} is binary, holds control characters, or has an unusual encoding. Save it as CSV, "
        "TSV, xlsx or Parquet, or give --encoding."
    )


def _text_lines(path: Any, text: str, delimiter: str | None) -> tuple[list[Line], str]:
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text, re.IGNORECASE):
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character or 'tab', not {delimiter!r}.")

    def split(mark: str) -> Iterator[Line]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                # An unclosed quote swallows whole rows, which then count as one cell.
                swallowed = reader.line_num > start and any(
                    cell.count(mark) >= 2 and cell.count("\n") + cell.count("\r") > 2
                    for cell in cells[-1:]
                )
                if swallowed:
                    raise csv.Error
                yield start, cells
                start = reader.line_num + 1
        except csv.Error:
            raise ValueError(f"{path}, line {start}: a quotation mark is never closed.") from None

    def splits_rows(mark: str) -> bool:
        try:
            rows = [cells for _, cells in islice(split(mark), 200) if _filled(cells)]
        except ValueError:
            return False
        return 2 * sum(len(cells) > 1 for cells in rows) > len(rows)

    delimiter = delimiter or next(filter(splits_rows, _DELIMITERS), ",")
    return list(split(delimiter)), delimiter


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _under_header(
    path: Any, lines: list[Line], wanted: Sequence[str], header_line: int | None
) -> pd.DataFrame:
    if not lines:
        raise ValueError(f"{path} is empty.")
    start = _header_position(path, lines, wanted, header_line)
    names = _names(lines[start][1])
    check_width(len(names))
    body = [line for line in lines[start + 1 :] if not _is_aside(line[1], names)]
    left_out = []
    while body and _is_footer(body[-1][1], len(names)):
        left_out.append(body.pop()[0])
    if left_out:
        where = ", ".join(map(str, reversed(left_out[:8])))
        warnings.warn(f"Left out line(s) {where}: a total or a note.", DataWarning, stacklevel=2)
    if not body:
        raise ValueError(f"{path} has a header on line {lines[start][0]} and no rows below it.")
    for number, cells in body:
        if _filled(cells[len(names) :]):
            raise ValueError(
                f"{path}, line {number} has {len(cells)} cells, but the header on line "
                f"{lines[start][0]} has {len(names)}. Put quotes around cells that hold the "
                "delimiter, or give --delimiter or --header-line."
            )
    named = max(i for i, name in enumerate(names) if name) + 1
    if short := [number for number, cells in body if len(cells) < named]:
        message = (
            f"{len(short)} row(s), from line {short[0]}, end early; the rest counts as missing."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    frame = pd.DataFrame(
        [(cells + [""] * len(names))[: len(names)] for _, cells in body],
        pd.Index([number for number, _ in body], name="line"),
        [name or f"Unnamed: {i}" for i, name in enumerate(names)],
        dtype=object,
    )
    frame = frame.loc[:, [bool(name or _filled(frame.iloc[:, i])) for i, name in enumerate(names)]]
    for name in frame.columns[frame.columns.duplicated()]:
        raise ValueError(f"{path} has more than one column named {name!r}. Rename all but one.")
    return frame


def _names(cells: list[Any]) -> list[str]:
    names = [" ".join(str(cell).split()) for cell in cells]
    # NumPy and others write the header as a comment.
    return [names[0].removeprefix("# "), *names[1:]]


def _header_position(
    path: Any, lines: list[Line], wanted: Sequence[str], header_line: int | None
) -> int:
    """The row that names the most wanted columns, or else the first that is about full."""
    if header_line is not None:
        for position, (number, _) in enumerate(lines):
            if number == header_line:
                return position
        raise ValueError(f"{path} has no text on line {header_line}.")
    top = [_names(cells) for _, cells in lines[:_TOP_ROWS]]
    sought = set(map(plain, wanted))
    scores = [(len(sought & set(map(plain, names))), _filled(names)) for names in top]
    if max(scores)[0]:
        return scores.index(max(scores))
    fullest = max(filled for _, filled in scores)
    return next(i for i, (_, filled) in enumerate(scores) if filled > max(fullest / 2, fullest - 2))


def _is_aside(cells: list[Any], names: list[str]) -> bool:
    """A comment, or the header again, as where files were joined."""
    first = str(cells[0]).strip()
    if first.startswith("# ") and (len(cells) < len(names) or _filled(cells) == 1):
        return True
    return first.removeprefix("# ") == names[0] and _names(cells) == names


def _is_footer(cells: list[Any], width: int) -> bool:
    first = next(str(cell).strip() for cell in cells if str(cell).strip())
    sentence = _filled(cells) == 1 and (len(cells) == 1 or len(first.split()) > 2)
    return width > 1 and bool(_SUMMARY.fullmatch(first) or (sentence and re.search("[a-z]", first)))
