"""From bytes in any usual encoding to UTF-8."""

import warnings
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from nkc._checks import DataWarning
from nkc._tables.reading import Reading

_UTFS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
# Added to the library's measure of disorder, which alone misjudges tables full of signs such as €.
_HANDICAPS = {"utf_8": -np.inf, "cp1251": 0.8, "utf_16_le": 9, "utf_16_be": 9}
_CONTROLS = [bytes([code]) for code in (*range(9), *range(14, 27))]


def as_utf8(path: Any, content: bytes, reading: Reading) -> bytes:
    advice = "Save it as CSV in UTF-8, xlsx or Parquet, or give --encoding."
    options: list[tuple[str, Any]]
    if reading.encoding:
        try:
            options = [(reading.encoding, content.decode(reading.encoding))]
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"Cannot read {path} as --encoding says: {error}.") from None
    else:
        others = [reading.habits.encoding] if reading.habits.encoding else ["cp1252", "cp1251"]
        matches = from_bytes(
            content, cp_isolation=_UTFS + others, threshold=np.inf, preemptive_behaviour=False
        )
        options = [(name, match) for match in matches for name in match.could_be_from_charset]
        options.sort(key=lambda pair: pair[1].chaos + _HANDICAPS.get(pair[0], 0))
    for name, decoded in options:
        # Old DOS programs end a file with Ctrl-Z.
        text = str(decoded).replace("\ufeff", "").rstrip("\x1a").encode()
        garbled = name in _UTFS[3:] and b"\n" not in text and b"\r" not in text
        if garbled or any(control in text for control in _CONTROLS):
            continue
        if not name.lower().startswith("utf"):
            reading.habits.encoding = name
            if not reading.encoding:
                message = f"{path} is not UTF-8, and was read as {name}. If wrong, give --encoding."
                warnings.warn(message, DataWarning, stacklevel=2)
        return text
    raise ValueError(
        f"{path} is binary, holds control characters, or has an unusual encoding. {advice}"
    )
