"""Generators with known densities, the public tables, and users' own files."""

from nkc._tables.own import read_table
from nkc.data.generators import Sample, make_branches, make_friedman, make_mixture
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
