"""Text from files and clusters, on its way to a terminal."""

import sys


def printable(text: object) -> str:
    """One line, with control characters spelt out so that a terminal does not obey them."""
    line = str(text).replace("\n", " ")
    return line if line.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def say(*lines: str) -> None:
    """On stderr, where it stays out of a pipe."""
    for line in lines:
        print(printable(line), file=sys.stderr)
