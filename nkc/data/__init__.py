"""Generators with known densities, the public tables, and users' own files."""

from nkc.data.generators import Sample, make_branches, make_friedman, make_mixture
from nkc.data.own import read_table
from nkc.data.tables import TableUnavailable, load_table

__all__ = [
    "Sample",
    "TableUnavailable",
    "load_table",
    "make_branches",
    "make_friedman",
    "make_mixture",
    "read_table",
]
