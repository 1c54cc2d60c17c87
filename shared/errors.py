"""Errors that a user can act on, and the way a command reports them."""

import difflib
import importlib.util
import io
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from shared.machine import collecting_rarely


class InputError(ValueError):
    """Something that the user gave is wrong. The message says what, where, and what to do."""


class RunError(RuntimeError):
    """A real fault, such as a dead process or a full disk, cut a run short."""


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Put the scenario's key before any `InputError` that is raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse a job before it starts, if modules that come with one of the extras are absent."""
    if absent := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(f"{purpose} needs {' and '.join(absent)}. Install the '{extra}' extra.")


def printable(text: str) -> str:
    """Text without the control characters by which a name could drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    known = {choice.casefold(): choice for choice in choices}
    # A key often lacks only its unit, as in `duration` or `snr`.
    nearest = [choice for choice in known if choice.startswith(f"{word.casefold()}_")]
    nearest = nearest or difflib.get_close_matches(word.casefold(), known, n=1)
    if nearest:
        return f"Did you mean '{known[nearest[0]]}'?"
    return f"Choose from: {', '.join(known.values())}."


def explain(error: Exception) -> str:
    """An error's message. One that nobody foresaw, as from a plugin, also prints its traceback."""
    if isinstance(error, InputError | RunError | OSError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


class _Outlet(io.FileIO):
    """An output that discards what is written once its reader, such as `head`, has left."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def _secure_streams() -> None:
    """A command's work outlives its standard streams, whether closed at the start or later."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            # This fills the free descriptor, which a file or a socket would otherwise get.
            stream = open(os.devnull, mode, errors="replace")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
        elif mode == "w" and stream.isatty():
            stream.reconfigure(errors="replace")
        elif mode == "w":
            stream.flush()
            outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
            stream = io.TextIOWrapper(outlet, stream.encoding, "replace", line_buffering=True)
        setattr(sys, name, stream)


def run_command(main: Callable[[], int | None]) -> NoReturn:
    """Run a command, and turn expected failures into one message and an exit status."""
    _secure_streams()
    try:
        with collecting_rarely():
            sys.exit(main())
    except InputError as error:
        _report(error)
        sys.exit(2)
    except (RunError, OSError) as error:
        _report(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _report(error: Exception) -> None:
    print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
