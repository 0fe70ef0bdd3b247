"""The wheel, installed outside the checkout, and used through the page alone."""

import asyncio
import os
import sys
from pathlib import Path

from playwright.async_api import expect

from tests.harness import eventually, lines
from tests.page.browser import open_page

ROOT = Path(__file__).parents[2]


async def installed(folder):
    """With the locked versions of what it declares, which `make` has left in uv's cache."""

    async def uv(*arguments):
        child = await asyncio.create_subprocess_exec(
            *(ROOT / ".tools/uv/bin/uv", "--quiet", "--offline", *arguments),
            cwd=ROOT,
            env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(folder / "venv")},
        )
        assert await child.wait() == 0

    await uv("build", "--wheel", "--out-dir", folder)
    await uv("sync", "--frozen", "--no-dev", "--no-install-project", "--python", sys.executable)
    await uv("pip", "install", "--no-deps", "--python", folder / "venv", *folder.glob("*.whl"))
    return folder / "venv/bin/moji-relay"


async def test_an_empty_folder_gets_to_a_corrected_line_in_a_matrix_room(
    shell, browser, synapse, tmp_path_factory
):
    shell.forks = False
    shell.program = [await installed(tmp_path_factory.mktemp("installed"))]
    room = await synapse.room(encrypted=True, joined=False, proxied=False)
    _, url = await open_page(shell, env={"PYTHONPATH": ""})
    tab = await browser.tab(url)

    async def press(name):
        async with tab.expect_navigation():
            await tab.get_by_role("button", name=name).click()

    await press("Matrix")
    await tab.get_by_label("ホームサーバー").fill(room.bot.url)
    await press("次へ")
    await tab.get_by_label("ユーザー名とパスワード").check()
    await press("次へ")
    for label, typed in (("ユーザー名", room.bot.id), ("パスワード", room.bot.password)):
        await tab.get_by_label(label).fill(typed)
        await press("次へ")
    await tab.get_by_label(room.alias).check()
    await press("次へ")
    await press("保存")
    await tab.get_by_role("button", name="見本の会議を投稿").click()
    async with tab.expect_popup() as opened:
        await tab.get_by_role("link", name="新しいタブ").click()
    meeting = await opened.value

    await meeting.get_by_text("おはようございます").click()
    await eventually(lambda: lines(room))
    await meeting.get_by_role("button", name="訂正", exact=True).click()
    await meeting.get_by_label("訂正後の発言").fill("皆さん、おはようございます。")
    await meeting.keyboard.press("Enter")
    await expect(meeting.locator("#progress .done")).to_contain_text("すべての投稿先に反映しました")
    assert (await lines(room))[0] == "佐藤: 皆さん、おはようございます。 ✎"
