"""The failures that users are told about in one message."""

from collections.abc import Iterable
from difflib import get_close_matches


class CffmpiError(Exception):
    """A failure whose message says all that the user needs."""

    exit_status = 1


class InputError(CffmpiError, ValueError):
    """Bad input. The message names the file, the line or key, and the cure."""

    exit_status = 2


class Interrupted(CffmpiError):
    """A run stopped on a signal, with its finished work saved."""

    exit_status = 75  # EX_TEMPFAIL of sysexits.h: try again


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to `word`, or else all of them."""
    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    if nearest:
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower.values())}."
