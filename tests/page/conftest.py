import pytest

from tests.page.browser import chromium


@pytest.fixture
async def browser():
    async with chromium() as opened:
        yield opened
    assert opened.faults == []
