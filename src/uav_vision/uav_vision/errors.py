"""The error that is shown to users as one line, without a traceback."""

import difflib
from typing import Iterable


class UavError(Exception):
    """Bad input or a missing part. The message names the cause and, if there is one, the remedy."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a mistyped word, or nothing if no choice resembles it."""
    close = difflib.get_close_matches(word.lower(), list(choices), 1)
    return f". Did you mean {close[0]}?" if close else ""
