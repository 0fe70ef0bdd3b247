import pytest

from tests.app.page.browser import chromium


@pytest.fixture
async def browser():
    async with chromium() as opened:
        yield opened
    assert opened.faults == []
