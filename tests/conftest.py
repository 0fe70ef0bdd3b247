import gc
import re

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

# Whatever uses one of these needs a process, a server or a browser.
_INTEGRATION_FIXTURES = {"browser", "discord", "postgres", "service", "shell", "slack", "synapse"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="see `make quick`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # A test that runs on both stores asks for the server's fixture only once it has begun.
        on_postgres = re.search(r"[\[-]postgres(ql)?[\]-]", item.name)
        if on_postgres or not _INTEGRATION_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("integration")


def pytest_collection_finish():
    # Looking for garbage among the libraries and the collected tests took much of the run.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


@pytest.fixture
def one_in(request):
    """A sweep over seeds or steps takes one in this many. `make test` takes them all."""
    return 20 if request.config.getoption("quick") else 1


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
