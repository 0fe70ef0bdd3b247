"""`--version`."""

import tomllib


async def test_it_is_the_packages_and_needs_no_config(command, pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text("utf-8"))
    done = await command.run("--version")
    assert (done.status, done.out) == (0, f"moji-relay {project['project']['version']}\n")
