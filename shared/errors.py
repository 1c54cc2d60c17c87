"""Errors that a user can act on, and the way a command reports them."""

import difflib
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import NoReturn


class InputError(ValueError):
    """Something that the user gave is wrong. The message says what, where, and what to do."""


class RunError(RuntimeError):
    """A real fault, such as a dead process or a full disk, cut a run short."""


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


def run_command(main: Callable[[], int | None]) -> NoReturn:
    """Run a command, and turn expected failures into one message and an exit status."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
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
