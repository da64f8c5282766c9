"""The methods that the paper and the slides compare theirs with, under the same interfaces."""

from nkc.baselines.cvae import CVAE
from nkc.baselines.lscde import LSCDE
from nkc.baselines.rnade import RNADE

__all__ = ["CVAE", "LSCDE", "RNADE"]
