"""Under nbval, skip a notebook whose public tables are absent."""

import os

import pytest

from nkc.data import TableUnavailable, load_table

TABLES = {
    "case_studies.ipynb": ("speedflow", "melbourne", "boss"),
    "failures.ipynb": ("wine",),
    "joint.ipynb": ("wine", "parkinsons"),
    "reduction.ipynb": ("kinematics",),
}


def pytest_collection_modifyitems(items):
    for notebook, tables in TABLES.items():
        cells = [item for item in items if item.path.name == notebook]
        try:
            for table in tables if cells else ():
                load_table(table)
        except TableUnavailable as error:
            if os.environ.get("NKC_NO_SKIPS"):
                raise pytest.UsageError(str(error)) from error
            for cell in cells:
                cell.add_marker(pytest.mark.skip(reason=str(error)))
