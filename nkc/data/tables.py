"""The public tables: found on disk or downloaded, and always checked against their sha256."""

import gzip
import hashlib
import os
import warnings
from pathlib import Path

import numpy as np

from nkc._checks import check_choice
from nkc.data.sources import SOURCES, Source

_RETRIES = 2  # Pooch waits one second before the first, and two before the second.


class TableUnavailable(OSError):
    """A public table is neither on disk nor downloadable. The message says how to supply it."""


def load_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Inputs ``(n, dx)`` and target ``(n,)`` of a public table, in their original units.

    The book's page on data lists the names, such as ``kinematics`` and ``geyser``.

    The file is sought in the folder ``$NKC_DATA``, then in the cache (``$NKC_CACHE``, or else
    the user's cache folder), and then downloaded to the cache unless ``$NKC_OFFLINE`` is set.
    A download that fails is tried twice more.
    """
    check_choice("table", name, SOURCES)
    source = SOURCES[name]
    content = _locate(source).read_bytes()
    if source.file.endswith(".gz"):
        content = gzip.decompress(content)
    values = _read(content, source, source.columns, float)
    X, y = values[:, :-1], values[:, -1]
    for column in source.categorical:
        labels = _read(content, source, (column,), object)
        X = np.column_stack([X, labels[:, None] == np.unique(labels)])
    if source.follows:
        X, y = map(np.concatenate, zip(load_table(source.follows), (X, y), strict=True))
    if source.lagged:
        X, y = y[:-1, None], y[1:]
    return X[:, [len(np.unique(column)) >= source.fewest_values for column in X.T]], y


def _read(
    content: bytes, source: Source, columns: tuple[int, ...] | None, dtype: type
) -> np.ndarray:
    # An ARFF header is lines that start with % or @.
    return np.loadtxt(
        [line.strip() for line in content.splitlines()],
        dtype,
        delimiter=source.delimiter,
        skiprows=source.header_lines,
        comments=("%", "@"),
        usecols=columns,
        encoding="latin1",
    )


def _locate(source: Source) -> Path:
    with warnings.catch_warnings(action="ignore"):
        import pooch  # In a notebook, its import warns about widgets that we do not use.

    cache = Path(os.environ.get("NKC_CACHE") or pooch.os_cache("nkc")).expanduser()
    own = [Path(folder).expanduser() for folder in [os.environ.get("NKC_DATA")] if folder]
    problems = []
    for path in (folder / source.file for folder in (*own, cache)):
        if path.is_file():
            if hashlib.sha256(path.read_bytes()).hexdigest() == source.sha256:
                return path
            problems.append(f"{path} has the wrong sha256")
    if os.environ.get("NKC_OFFLINE"):
        problems.append("NKC_OFFLINE forbids downloads")
    else:
        remote = pooch.create(
            cache,
            base_url="",
            registry={source.file: f"sha256:{source.sha256}"},
            urls={source.file: source.url},
            retry_if_failed=_RETRIES,
        )
        try:
            # Pooch moves a download into place only after its hash has matched.
            return Path(remote.fetch(source.file))
        except ValueError:
            problems.append("the download has the wrong sha256")
        except OSError as error:
            problems.append(f"the download failed ({type(error).__name__})")
    raise TableUnavailable(
        f"{source.file} is not available: {'; '.join(problems)}. Fetch {source.url} and save it "
        f"as {cache / source.file}, or in a folder that NKC_DATA names. Its sha256 must be "
        f"{source.sha256}."
    )
