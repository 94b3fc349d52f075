import pytest

from tests.support.process import Daybook


@pytest.fixture(scope="module")
def running(module_folder):
    """A server whose admin is ana, and the command that goes with it."""
    daybook = Daybook(module_folder / "data")
    with daybook.serve() as server:
        daybook.environment["DAYBOOK_URL"] = server.url
        yield daybook, server
