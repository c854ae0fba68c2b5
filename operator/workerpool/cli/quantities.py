"""Option types for the durations and amounts that the commands take."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer

from workerpool.api.units import parse_duration

LONGEST_SECONDS = 7 * 86400
_NUMBER = r"\d*\.?\d+(?:e[+-]?\d{1,2})?"
_SECONDS_PER = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


class Output(StrEnum):
    text = "text"
    json = "json"


OutputOption = Annotated[Output, typer.Option("--output", "-o", help="The format.")]


def duration_option(*names: str, help: str, may_be_zero: bool = False) -> Any:
    def seconds(text: str) -> float:
        try:
            value = float(text) if re.fullmatch(_NUMBER, str(text)) else parse_duration(text)
        except ValueError:
            raise typer.BadParameter(f"{text!r} is not a duration: write 30, 30s, 10m or 1h30m") from None
        if not (0 if may_be_zero else 0.001) <= value <= LONGEST_SECONDS:
            raise typer.BadParameter(f"use a duration from {'0' if may_be_zero else '1ms'} to 168h")
        return value

    return typer.Option(*names, parser=seconds, metavar="DURATION", help=help)


def amount(text: str) -> float:
    """A number above zero: 200000, 200,000, 200k or 1.5M."""
    digits = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", str(text))
    if not (found := re.fullmatch(f"({_NUMBER})([kKM]?)", digits)) or not 0 < float(found[1]) < 1e15:
        raise typer.BadParameter(f"{text!r} is not a number above zero, such as 2.5, 200000 or 200k")
    return float(found[1]) * {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}[found[2]]


def rate(text: str) -> float:
    """Jobs a second, from 2.5, 2.5/s, 150/m or 9000/h."""
    jobs, _, unit = text.partition("/")
    for name, seconds in _SECONDS_PER.items():
        if name.startswith(unit):
            return amount(jobs) / seconds
    raise typer.BadParameter(f"{text!r} is not a rate: write 2.5/s, 150/m or 9000/h")


def factor(text: str) -> float:
    if (value := amount(str(text).removesuffix("x"))) < 1:
        raise typer.BadParameter("the peak is a multiple of the mean rate, so it is 1 or more")
    return value
