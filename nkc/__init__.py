"""Neural-kernelized conditional density estimation.

The names in ``__all__`` and in ``nkc.baselines`` are the stable interface. They load on first
use, so importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nkc import baselines
    from nkc._persistence import load
    from nkc.distribution import Distribution
    from nkc.experiments.store import load_results
    from nkc.models.published import NKC

__version__ = "0.1.0"
__all__ = ["NKC", "Distribution", "baselines", "load", "load_results"]

_HOMES = {
    "NKC": "nkc.models.published",
    "Distribution": "nkc.distribution",
    "load": "nkc._persistence",
    "load_results": "nkc.experiments.store",
}


def __getattr__(name: str) -> Any:
    if name == "baselines":
        return import_module("nkc.baselines")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'nkc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
