"""What goes to the terminal. Results go to standard output, everything else to standard error."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from online_curriculum._reading import printable

PROGRAM = "online-curriculum"

# One long name should not push every other row of a table off the screen.
_WIDEST_COLUMN = 40


def note(line: str) -> None:
    """Print one line on standard error."""
    print(printable(line), file=sys.stderr, flush=True)


def need_output() -> None:
    if sys.stdout is None:
        raise ValueError("standard output is closed; redirect it to a file, or to /dev/null")


def show(lines: Iterable[str]) -> None:
    """Print lines on standard output, in whatever the terminal can spell."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        for part in _wrapped(printable(line)):
            print(part.encode(encoding, "backslashreplace").decode(encoding))


def _wrapped(line: str) -> list[str]:
    """On a terminal, break sentences between words. A table's rows are indented, and stay whole."""
    if line.startswith(" ") or not line or not sys.stdout.isatty():
        return [line]
    width = shutil.get_terminal_size().columns
    return textwrap.wrap(
        line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def table(rows: Sequence[Sequence[str]], *, numbers: bool = False) -> list[str]:
    """Indented lines with aligned columns. With `numbers`, all but the first align right."""
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*rows, strict=True)]
    align = str.rjust if numbers else str.ljust
    return [
        "  ".join(["", row[0].ljust(widths[0]), *map(align, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
