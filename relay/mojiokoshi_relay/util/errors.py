"""Failures that a person reads: a cause and, where there is one, a fix."""

import traceback
from pathlib import Path


class AdapterError(Exception):
    """A failure whose text is safe to log and to store."""


class NeedsOperator(AdapterError):
    """Nothing will work until a person does what `fix` says.

    It is tried again now and then, or, with `retry=False`, only when one of its secrets changes.
    """

    def __init__(self, cause: str, fix: str, *, retry: bool = True) -> None:
        super().__init__(cause)
        self.fix = fix
        self.retry = retry


class UsageError(Exception):
    """A mistake in the command line or the config."""


def explained(error: AdapterError, usual_fix: str = "") -> str:
    fix = error.fix if isinstance(error, NeedsOperator) else usual_fix
    return f"{error}. Fix: {fix}" if fix else str(error)


def described(error: Exception) -> str:
    """A text that is safe to keep, whatever was raised."""
    return str(error) if isinstance(error, AdapterError) else unexpected(error)


def unexpected(error: BaseException) -> str:
    """Names a bug by its type and place. Its text could quote speech or a secret."""
    place = "".join(
        f" at {Path(frame.filename).name}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    return f"unexpected {type(error).__name__}{place}"
