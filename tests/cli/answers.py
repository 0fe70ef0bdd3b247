"""What tests type at `init`, and how they read what `init` and `check` leave."""

import tomllib

CONSOLE = {"adapter": "console"}


def failures(done):
    rows = [row.removeprefix("FAILED   ") for row in done.out.splitlines() if "FAILED" in row]
    assert done.status == (1 if rows else 0)
    assert all(". Fix: " in row for row in rows)
    return dict(row.split(": ", 1) for row in rows)


JAPANESE, ENGLISH = "1", "2"
NO_KEY = ENTER = ""


def typing(*answers):
    return "".join(f"{answer}\n" for answer in answers)


def saved(command, name="config.toml"):
    return tomllib.loads((command.folder / name).read_text(encoding="utf-8"))
