import pytest

from tests.support.backups import Backups, WallClock
from tests.support.site import Site


@pytest.fixture
def site(postgres):
    with Site(postgres, postgres.migrated_database(), WallClock()) as site:
        yield site


@pytest.fixture
def backups(site, tmp_path):
    return Backups(site, tmp_path)
