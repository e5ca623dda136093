"""The errors zslkeras raises on purpose."""

import difflib
from collections.abc import Iterable


class ZslError(Exception):
    """A failure whose message is meant for the user. The command prints it and exits 1."""


class InputError(ZslError, ValueError):
    """Bad input: the message names the file or setting, the place and the remedy. The command exits 2."""


class DivergedError(ZslError, ArithmeticError):
    """Training reached a non-finite loss or weight."""


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest choice, or nothing if none is near."""
    nearest = difflib.get_close_matches(name, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def unknown_choice(what: str, name: str, choices: Iterable[str]) -> InputError:
    choices = list(choices)
    return InputError(
        f"Unknown {what} {name!r}.{suggestion(name, choices)} Choose from: {', '.join(choices)}."
    )
