"""Scores and calibrated regions for the predictions of any model."""

from nkc.evaluation.conformal import conformal_hdr, conformal_interval
from nkc.evaluation.scores import coverage, crps, log_likelihood, pinball_loss, pit, width

__all__ = [
    "conformal_hdr",
    "conformal_interval",
    "coverage",
    "crps",
    "log_likelihood",
    "pinball_loss",
    "pit",
    "width",
]
