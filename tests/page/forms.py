"""Pressing the buttons of forms that lead to another screen, or are refused."""

from playwright.async_api import expect


async def press(tab, button, confirms=False):
    """Returns on the screen that it leads to."""
    async with tab.expect_navigation():
        await tab.click(button)
        if confirms:
            await tab.click("#confirm-yes")


async def fill(tab, **fields):
    """By id, with _ for a -."""
    for name, value in fields.items():
        await tab.fill(f"#{name.replace('_', '-', 1)}", value)


async def refused(tab, button, says):
    await tab.click(button)
    await expect(tab.locator(".problem[role=alert]", has_text=says)).to_be_visible()


async def reply(tab, *answers):
    """To the set-up's questions. For a choice, a part of its label."""
    for answer in answers:
        if await tab.locator("#answer").count():
            await tab.fill("#answer", answer)
        elif await tab.locator("#wait").count():
            await expect(tab.locator("#next")).to_have_text(answer)
        else:
            await tab.get_by_role("radio", name=answer).check()
        await press(tab, "#next")
