"""Fixtures for each recorded release: its store, and its jobs as today's version runs them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

import syntope
from tests.promises import product
from tests.promises.release import every_release


@dataclass(frozen=True)
class Repeated:
    """A release's jobs, as today's version ran them in an empty store."""

    workplace: Path
    runs: dict


@pytest.fixture(params=every_release(), ids=lambda release: release.version)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def repeat(tmp_path_factory):
    """Runs a release's jobs, once for all tests."""

    @cache
    def repeated(release):
        workplace = tmp_path_factory.mktemp("today")
        release.copy_inputs(workplace)
        return Repeated(workplace, product.run_jobs(workplace, release.jobs))

    return repeated


@pytest.fixture
def today(repeat, release):
    return repeat(release)


@pytest.fixture
def store(release, tmp_path):
    """A copy of the release's store in the working folder, relocated as `copy_store` says."""
    release.copy_store(tmp_path)
    return syntope.Store(tmp_path / "store")
