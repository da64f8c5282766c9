import os

import numpy as np
import pytest
from hypothesis import settings

from nkc._training import one_thread
from nkc.data import TableUnavailable, load_table

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    with one_thread():
        yield


@pytest.fixture(scope="session")
def public_table():
    """Loads a public table, or skips the test with the loader's advice."""

    def load(name):
        try:
            return load_table(name)
        except TableUnavailable as error:
            pytest.skip(str(error))

    return load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pytest_configure():
    # Tests never download: a table is on disk, or they skip.
    os.environ["NKC_OFFLINE"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With NKC_NO_SKIPS set, only a test that needs a GPU may skip."""
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("NKC_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
