"""An adapter that is broken, or partly off, costs only its own destination."""

from importlib.metadata import EntryPoint

import pytest

from mojiokoshi_relay.config.adapters import installed_adapters
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.util.errors import NeedsOperator
from tests.cli.answers import CONSOLE, ENGLISH, NO_KEY, failures, saved, typing
from tests.cli.third_party import TOKEN
from tests.harness import document

OURS = "tests.cli.third_party"
UNLOADABLE = {
    "absent_module:Adapter": "cannot be imported (there is no module absent_module)",
    "raising_module:Adapter": "cannot be imported (ValueError at raising_module.py:1)",
    "exiting_module:Adapter": "cannot be imported (SystemExit at exiting_module.py:1)",
    f"{OURS}:Absent": "cannot be imported (AttributeError",
    f"{OURS}:TOKEN": "is not a class",
    f"{OURS}:Receipt": "is not an adapter: it lacks Settings, open",
}
UNUSABLE = {
    f"{OURS}:Raises": "failed to start (ValueError at third_party.py",
    f"{OURS}:Exits": "failed to start (SystemExit at third_party.py",
    f"{OURS}:BadSettings": "failed to read its settings (KeyError",
}


@pytest.fixture
def install(monkeypatch, tmp_path_factory):
    """Installs an adapter named "other", and gives a table for it."""
    folder = tmp_path_factory.mktemp("modules")
    for module, error in {"raising": "ValueError", "exiting": "SystemExit"}.items():
        (folder / f"{module}_module.py").write_text(f"raise {error}({TOKEN!r})", encoding="utf-8")
    monkeypatch.syspath_prepend(folder)

    def install(target):
        entry = EntryPoint("other", target, "mojiokoshi_relay.adapters")
        monkeypatch.setitem(installed_adapters(), "other", entry)
        has_keys = target in UNLOADABLE or target.endswith("BadSettings")
        return {"adapter": "other"} | ({"token": TOKEN} if has_keys else {})

    return install


@pytest.mark.parametrize(("target", "cause"), (UNLOADABLE | UNUSABLE).items())
async def test_it_loads_and_fails_alone(command, service, install, http, target, cause):
    command.write(settings := document(service, install(target), CONSOLE))
    with pytest.raises(NeedsOperator) as raised:
        parse(settings, command.folder).destinations["out"].adapter(http)
    assert cause in str(raised.value) and not raised.value.retry

    done = await command.run("check")
    assert list(failures(done)) == ["destination out"] and cause in done.out
    assert "ok       destination out2" in done.out and TOKEN not in done.out + done.err


async def test_a_constructors_own_advice_passes(command, service, install, http):
    config = parse(document(service, install(f"{OURS}:Asks")), command.folder)
    with pytest.raises(NeedsOperator, match=r"^there is no licence$") as raised:
        config.destinations["out"].adapter(http)
    assert (raised.value.fix, raised.value.retry) == ("buy one", True)


@pytest.mark.parametrize(("target", "cause"), UNLOADABLE.items())
async def test_offline_fails_and_init_does_not_offer_it(command, service, install, target, cause):
    command.write(document(service, install(target)), "mine.toml")
    done = await command.run("check", "--offline", "--config", "mine.toml")
    assert done.status == 2 and f'destinations.out.adapter: the adapter "other" {cause}' in done.err

    done = await command.run("init", typed=typing(ENGLISH, NO_KEY, "console", "n", "n", "n"))
    assert done.status == 0 and "Matrix" in done.out and "Other" not in done.out


async def test_init_survives_an_interview_that_raises(command, install):
    install(f"{OURS}:BadInterview")
    answers = typing(ENGLISH, NO_KEY, "other", TOKEN, "console", "n", "n", "n")
    done = await command.run("init", typed=answers)
    assert done.status == 0 and "failed while asking (ValueError" in done.out
    assert TOKEN not in done.out + done.err and list(saved(command)["destinations"]) == ["console"]


async def test_the_end_of_input_in_an_interview_still_leaves(command, install):
    install(f"{OURS}:BadInterview")
    done = await command.run("init", typed=typing(ENGLISH, NO_KEY, "other"))
    assert done.status == 1 and "failed while asking" not in done.out


@pytest.mark.parametrize(
    ("name", "cause"), [("OpensNothing", "gave no Channel"), ("BadReporter", "failed to report")]
)
async def test_a_fault_after_starting_fails_alone_too(command, service, install, name, cause):
    command.write(document(service, install(f"{OURS}:{name}"), CONSOLE))
    done = await command.run("check")
    assert list(failures(done)) == ["destination out"]
    assert cause in done.out and TOKEN not in done.out


@pytest.mark.parametrize("attaches", [None, False, True])
async def test_each_extra_that_is_off_has_a_line(command, service, install, attaches):
    keys = {} if attaches is None else {"attach_transcript": attaches}
    command.write(document(service, install(f"{OURS}:Hampered") | keys))
    done = await command.run("check")
    start = "FAILED   destination out: posting works, but "
    files = ["attaching the transcript is off: no right to files. Fix: grant files"]
    assert done.status == 1
    assert [row.removeprefix(start) for row in done.out.splitlines() if "destination" in row] == [
        "commands are off: no right to commands. Fix: grant commands",
        *(files if attaches else []),
        "searching the channel is off: no right to search. Fix: grant search",
    ]
