import pytest
from hypothesis import settings

from mojiokoshi_relay.actions.connections import open_connections

pytest_plugins = [
    "tests.harness",
    "tests.platforms.service",
    "tests.platforms.slack",
    "tests.platforms.discord",
    "tests.platforms.matrix",
    "tests.platforms.postgres",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def machine_state(tmp_path_factory):
    """No test writes to the real home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
async def http():
    async with open_connections() as connections:
        yield connections.platforms


@pytest.fixture
async def network():
    async with open_connections() as connections:
        yield connections.service
