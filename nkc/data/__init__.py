"""Generators with known densities, and the public tables."""

from nkc.data.generators import Sample, make_branches, make_friedman, make_mixture
from nkc.data.tables import TableUnavailable, load_table

__all__ = [
    "Sample",
    "TableUnavailable",
    "load_table",
    "make_branches",
    "make_friedman",
    "make_mixture",
]
