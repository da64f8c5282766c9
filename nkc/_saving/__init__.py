"""Saved models: a safetensors file of arrays, with a JSON description in its header.

Loading builds only the classes named below, and runs nothing from the file. A model's fitted
attributes are its stored format: renaming one, or changing its meaning, needs a new
FORMAT_VERSION and a migration here.
"""

import hashlib
import json
import os
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy
from sklearn.base import BaseEstimator

import nkc
from nkc._files import write_atomically

if TYPE_CHECKING:
    from nkc.estimator import Estimator

FORMAT_VERSION = 1

_CLASSES = {
    "NKC": "NKC",
    "AdaptiveNKC": "AdaptiveNKC",
    "KEF": "KEF",
    "KCEF": "KCEF",
    "Chain": "Chain",
    "RNADE": "baselines.RNADE",
    "CVAE": "baselines.CVAE",
    "LSCDE": "baselines.LSCDE",
}

Arrays = dict[str, np.ndarray]


def save(model: "Estimator", path: str | os.PathLike[str]) -> None:
    arrays: Arrays = {}
    description = json.dumps(_encode(_described(model), arrays))
    header = {
        "format": "nkc-model",
        "version": str(FORMAT_VERSION),
        "written_by": nkc.__version__,
        "model": description,
        "sha256": _digest(description, arrays),
    }
    write_atomically(Path(path), safetensors.numpy.save(arrays, header))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. It predicts on the CPU, wherever it was trained."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is not an nkc model, or is damaged or cut short.") from error
    if header.get("format") != "nkc-model":
        raise ValueError(f"{path} is not an nkc model.")
    if header.get("version") != str(FORMAT_VERSION):
        raise ValueError(
            f"{path} has format version {header.get('version')}, and nkc {nkc.__version__} "
            f"reads version {FORMAT_VERSION}. Upgrade nkc."
        )
    if header.get("sha256") != _digest(header.get("model", ""), arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match.")
    try:
        return _built(_decode(json.loads(header["model"]), arrays))
    except _UnknownModel as error:
        raise ValueError(f"{path} holds a {error}, which this nkc lacks. Upgrade nkc.") from None


class _UnknownModel(Exception):
    pass


def _described(model: Any) -> dict[str, Any]:
    name = type(model).__name__
    if name not in _CLASSES:
        raise TypeError(f"Only {', '.join(_CLASSES)} can be saved, not {name}.")
    settings = model.get_params(deep=False)
    fitted = {key: value for key, value in vars(model).items() if key not in settings}
    # A generator object has done its work, and a device object is as good as its name.
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if "device" in settings:
        settings["device"] = str(settings["device"])
    return {"class": name, "settings": settings, "fit": fitted}


def _built(saved: dict[str, Any]) -> Any:
    if saved["class"] not in _CLASSES:
        raise _UnknownModel(saved["class"])
    model = attrgetter(_CLASSES[saved["class"]])(nkc)(**saved["settings"])
    vars(model).update(saved["fit"])
    return model


def _digest(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.name}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: Arrays) -> Any:
    """JSON for a value. Each container is tagged with its kind; arrays go to ``arrays``."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"texts": value.tolist()}
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = np.array(value, order="C")
            return {"array": name}
        case BaseEstimator():
            return {"model": _encode(_described(value), arrays)}
        case dict() if not all(isinstance(key, str) for key in value):
            # JSON would turn the keys into text.
            return {"pairs": _encode([*value.items()], arrays)}
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
        case list():
            return {"list": [_encode(item, arrays) for item in value]}
        case tuple() | range() | set():
            return {"tuple": [_encode(item, arrays) for item in value]}
    raise TypeError(f"Cannot save a value of type {type(value).__name__}.")


def _decode(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"texts": texts}:
            return np.array(texts, dtype=object)
        case {"array": name}:
            return arrays[name]
        case {"model": described}:
            return _built(_decode(described, arrays))
        case {"pairs": pairs}:
            return dict(_decode(pairs, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"list": items}:
            return [_decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
    return value
