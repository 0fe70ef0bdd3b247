import pytest
from hypothesis import settings

from mojiokoshi_relay.app.connections import open_connections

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


@pytest.fixture
async def http():
    async with open_connections() as connections:
        yield connections.platforms


@pytest.fixture
async def network():
    async with open_connections() as connections:
        yield connections.service
