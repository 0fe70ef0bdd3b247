"""Broken adapters under the real `run` and `join`, installed as a stranger's package would be."""

import asyncio

import pytest

from tests.cli.third_party import TOKEN
from tests.harness import document, eventually, shows, unpaced

BROKEN = {
    "raises": ("stranger:Raises", "failed to start (ValueError"),
    "exits": ("stranger:Exits", "failed to start (SystemExit"),
    "absent": ("absent_module:Adapter", "cannot be imported"),
    "numbers": ("stranger:NumbersItsPosts", "a text as its ref"),
}
_MODULE = """
from tests.cli.third_party import Exits, Plain, Raises, Receipt

class NumbersItsPosts(Plain):
    async def post(self, post):
        return Receipt(17)
"""


@pytest.fixture
def env(tmp_path, pytestconfig):
    site = tmp_path / "site"
    (package := site / "stranger-1.dist-info").mkdir(parents=True)
    entries = "".join(f"{name} = {target}\n" for name, (target, _) in BROKEN.items())
    for file, content in {
        site
        / "stranger.py": f"import sys\nsys.path.append({str(pytestconfig.rootpath)!r}){_MODULE}",
        package / "METADATA": "Metadata-Version: 2.1\nName: stranger\nVersion: 1\n",
        package / "entry_points.txt": f"[mojiokoshi_relay.adapters]\n{entries}",
    }.items():
        file.write_text(content, encoding="utf-8")
    return {"PYTHONPATH": str(site)}


@pytest.fixture
def session(shell, service, slack_room):
    shell.write(document(service, unpaced(slack_room), *({"adapter": name} for name in BROKEN)))
    return service.start_session("Weekly")


async def heard(session, room):
    await asyncio.wait_for(session.subscribed(), 30)
    session.say("佐藤", "はい")
    await shows(room, "佐藤: はい")


async def test_run_parks_each_alone(shell, session, slack_room, env):
    daemon = await shell.daemon(env=env)
    await heard(session, slack_room)
    await eventually(lambda: daemon.err.count("parked until it is mended"), len(BROKEN))
    status = await shell.run("status", env=env)
    assert [cause for _, cause in BROKEN.values() if cause not in status.out] == []
    session.say("佐藤", "まだ")
    await shows(slack_room, "佐藤: はい", "佐藤: まだ")
    done = await daemon.stop()
    assert done.status == 0 and TOKEN not in done.out + done.err + status.out


async def test_join_serves_the_others_and_then_fails(shell, session, slack_room, env):
    joined = await shell.start("join", session.overlay_url(), env=env)
    await heard(session, slack_room)
    session.end()
    done = await joined.wait()
    assert done.status == 1 and TOKEN not in done.out + done.err
    assert done.err.splitlines()[-1].count("not delivered to") == len(BROKEN)


async def test_join_fails_at_once_when_nothing_else_is_left(shell, session, env):
    done = await shell.run("join", session.overlay_url(), "--to", "out2", env=env)
    assert done.status == 1 and "failed to start (ValueError" in done.err
    assert TOKEN not in done.out + done.err
