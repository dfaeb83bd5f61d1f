"""Printing. Everything is plain text, so nothing in a user's file can act as markup."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import TextIO

from sojourn.wording import for_command


def section(heading: str, sentences: Iterable[str]) -> None:
    """A heading over its sentences, unless there are none."""
    if lines := [_wrapped(sentence, "  - ", sys.stdout) for sentence in sentences]:
        print(_wrapped(heading, "", sys.stdout), *lines, "", sep="\n", flush=True)


def say(text: str) -> None:
    """One line of output."""
    print(_printable(text, sys.stdout), flush=True)


def complain(text: str) -> None:
    """A message that is not part of the output."""
    print(_wrapped(text, "", sys.stderr), file=sys.stderr, flush=True)


def _wrapped(text: str, bullet: str, stream: TextIO) -> str:
    """Lines are broken for a terminal only, so that a log can be searched."""
    text = _printable(for_command(text), stream)
    if not stream.isatty():
        return bullet + text
    return textwrap.fill(
        text,
        min(shutil.get_terminal_size().columns, 100),
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _printable(text: str, stream: TextIO) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    encoding = stream.encoding or "utf-8"
    return shown.encode(encoding, "replace").decode(encoding)
