"""Errors that are the user's to fix. The command line prints them without a traceback."""

import difflib
import site
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
"""Where installed code lives."""
_NOT_THE_USERS = (str(Path(__file__).parents[1]), *LIBRARIES, "<frozen")
_IN_COMMAND = ContextVar("in_command", default=False)


class InputError(ValueError):
    """A config, table, option or run folder that cannot be used."""


class ModelError(InputError):
    """A model or other plugged-in code that raised, or broke its contract."""


class ArithmeticFault(ModelError):
    """A model raised where numpy would give NaN, as `math.exp` and `cholesky` do."""


class UntrustedFit(UserWarning):
    """Some fit ended `unconverged` or `failed`."""


def argument(flag: str, keyword: str) -> str:
    """How a message names an argument: as a flag on the command line, and as a keyword in Python."""
    return flag if _IN_COMMAND.get() else keyword


@contextmanager
def in_command() -> Iterator[None]:
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest."""
    names = {known_name.casefold(): known_name for known_name in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(names.values())[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"unknown {kind} {name!r}.{hint} Known: {listed or 'none'}.")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Prefix any input error with the place where it arose."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


def blame(error: BaseException, doing: str) -> ModelError:
    """Restate an exception from plugged-in code, pointing at the last line that its author wrote."""
    text = f"{doing} raised {type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        text = f"{doing} called sys.exit({'' if error.code is None else repr(error.code)})."
    frames = traceback.extract_tb(error.__traceback__)
    for frame in [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)][-1:]:
        text += f"\n  {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}"
        text += f"\n    {frame.line}" if frame.line else ""
    return (ArithmeticFault if isinstance(error, ArithmeticError | ValueError) else ModelError)(text)


@contextmanager
def blaming(doing: str) -> Iterator[None]:
    """Turn whatever plugged-in code raises into a `ModelError`."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise blame(error, doing) from error


@contextmanager
def refusing_exit() -> Iterator[None]:
    """Around work that runs plugged-in code anywhere, so that `sys.exit(0)` cannot pass for success."""
    try:
        yield
    except SystemExit as error:
        raise blame(error, "the model") from error
