"""The errors that may be shown, stored and logged, and the problem that each stands for.

RelayError               its text is safe to keep
├── FixNeeded            nothing works until a person acts: the store, the config, the service
├── AdapterError         from an adapter; `adapter` lists its kinds
│   └── NeedsOperator    an adapter's `FixNeeded`, which parks its destination
└── ServiceError, ShapeError   in `service.errors`
UsageError               a mistake in what a person asked for
"""

import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from mojiokoshi_relay.util.translation import Text


class RelayError(Exception):
    """A failure whose text is safe to log and to store."""


class FixNeeded(RelayError):
    """A failure that lasts until a person does what `fix` says.

    The work is retried now and then or, with `retry=False`, only when one of its secrets changes.
    """

    _problem: "Problem | None" = None

    def __init__(self, cause: str, fix: str, *, retry: bool = True) -> None:
        super().__init__(cause)
        self.fix = fix
        self.retry = retry


class AdapterError(RelayError):
    """A failure of an adapter's call. Its text is logged and stored."""


class NeedsOperator(AdapterError, FixNeeded):
    """A destination will not work until a person does what `fix` says, so it is parked."""


_Fix = TypeVar("_Fix", bound=FixNeeded)


class UsageError(Exception):
    """A mistake in the command line or the config."""

    _problem: "Problem | None" = None


class Problem(NamedTuple):
    """A cause and its fix. They stay templates until shown, so that they can be translated."""

    cause: str
    fix: str = ""
    values: Mapping[str, object] = {}

    def given(self, **values: object) -> "Problem":
        return self._replace(values=values)

    def worded(self) -> tuple[Text, Text]:
        return Text(self.cause, **self.values), Text(self.fix, **self.values)

    def error(self, retry: bool = True, **values: object) -> FixNeeded:
        return self.given(**values)._raised_as(FixNeeded, retry)

    def adapter_error(self, retry: bool = True, **values: object) -> NeedsOperator:
        """Gives the error for a fault in an adapter, or in a secret that an adapter may read."""
        return self.given(**values)._raised_as(NeedsOperator, retry)

    def _raised_as(self, kind: type[_Fix], retry: bool) -> _Fix:
        error = kind(*self.worded(), retry=retry)
        error._problem = self
        return error

    def mistake(self, **values: object) -> UsageError:
        cause, fix = self.given(**values).worded()
        error = UsageError(Text("{cause}; {fix}", cause=cause, fix=fix) if fix else cause)
        error._problem = self.given(**values)
        return error


def problem_of(error: RelayError | UsageError, usual_fix: str = "") -> Problem:
    """Gives the `Problem` behind an error, or wraps the text of an error that has none."""
    fix = error.fix if isinstance(error, FixNeeded) else usual_fix
    plain = Problem("{cause}", "{fix}", {"cause": str(error), "fix": fix})
    return getattr(error, "_problem", None) or plain


def explained(problem: Problem | RelayError) -> str:
    cause, fix = (problem if isinstance(problem, Problem) else problem_of(problem)).worded()
    return Text("{cause}. Fix: {fix}", cause=cause, fix=fix) if fix else cause


def described(error: Exception) -> str:
    """Describes any error in a text that is safe to log and to store."""
    return str(error) if isinstance(error, RelayError) else unexpected(error)


def unexpected(error: BaseException) -> str:
    return Text("unexpected {error}", error=type_and_place(error))


def type_and_place(error: BaseException) -> str:
    """Gives an error's type, file and line, but not its text, which may hold speech or a secret."""
    place = "".join(
        f" at {Path(frame.filename).name}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    return type(error).__name__ + place
