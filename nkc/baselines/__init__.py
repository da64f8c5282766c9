"""The methods that the paper compares NKC with, under the same interface."""

from nkc.baselines.cvae import CVAE
from nkc.baselines.lscde import LSCDE

__all__ = ["CVAE", "LSCDE"]
