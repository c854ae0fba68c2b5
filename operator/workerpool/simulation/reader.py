"""Reads a trace from CSV, plain or gzipped."""

import csv
import gzip
import io
import itertools
import zlib
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from workerpool.api.units import count, format_duration
from workerpool.simulation import columns
from workerpool.simulation.cells import EARLIEST_UNIX_TIME, Notation
from workerpool.simulation.columns import Column, Layout
from workerpool.simulation.trace import A_MONDAY, SimulationError, Trace, trace_of

MOST_LINES = 5_000_000
MOST_CHARACTERS = 2**30
LONGEST_LINE = 2**20
LONGEST_JOB_SECONDS = 7 * 86400
LONGEST_SPAN_DAYS = 400

MOST_TITLE_LINES = 20
LONGEST_HEADER = 20_000

_DELIMITERS = ";\t|,"
"""The comma is last, for beside any other it is a decimal one."""
_NO_VALUE = {"", "NULL", "null", "\\N", "None"}


@dataclass(frozen=True, slots=True)
class TraceFile:
    trace: Trace
    notes: tuple[str, ...]
    """What the user should know of how it was read."""


def read_trace(path: Path, layout: Layout | None = None) -> TraceFile:
    try:
        with path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            # The columns that matter are ASCII, so text in another encoding beside them does no harm.
            with io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace") as text:
                return _read(_lines(text), layout or Layout())
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SimulationError(f"{path}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise SimulationError(f"{path}: {error.strerror}") from None
    except SimulationError as error:
        raise SimulationError(f"{path}: {error}") from None


def _lines(text: TextIO) -> Iterator[str]:
    characters = 0
    for number in itertools.count(1):
        if not (line := text.readline(LONGEST_LINE + 1)):
            return
        characters += len(line)
        if "\0" in line:
            raise SimulationError(f"line {number}: this is UTF-16 or not text at all: save it as CSV in UTF-8")
        if len(line) > LONGEST_LINE:
            raise SimulationError(f"line {number}: longer than the limit of {LONGEST_LINE >> 20} MiB")
        if number > MOST_LINES or characters > MOST_CHARACTERS:
            limit = f"{MOST_LINES:,} lines or {MOST_CHARACTERS >> 30} GiB"
            raise SimulationError(f"larger than the limit of {limit}: export fewer days or fewer columns")
        yield line


def _find_header(lines: list[str], layout: Layout) -> tuple[int, str]:
    """How many lines of titles and comments come before the header, and its delimiter."""
    for skipped, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            names = [name.strip().strip('"') for name in line.split(delimiter)]
            if sum(map(bool, names)) > 1 and columns.has_arrival(names, layout):
                return skipped, delimiter
    skipped, line = next((each for each in enumerate(lines) if each[1].strip()), (0, ""))
    return skipped, next((delimiter for delimiter in _DELIMITERS if delimiter in line), ",")


def _rows(lines: Iterator[str], layout: Layout) -> tuple[str, Iterator[tuple[int, list[str]]]]:
    """The delimiter, and each row from the header on that has anything in it, with the line that it begins on."""
    opening = list(itertools.islice(lines, MOST_TITLE_LINES))
    skipped, delimiter = _find_header([line[:LONGEST_HEADER] for line in opening], layout)
    csv.field_size_limit(LONGEST_LINE)
    reader = csv.reader(
        itertools.chain(opening[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )

    def rows() -> Iterator[tuple[int, list[str]]]:
        line = skipped + 1
        try:
            for row in reader:
                if row and (row[0].strip() or "".join(row).strip()):
                    yield line, row
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise SimulationError(f"line {line}: a quotation mark is out of place or never closed ({error})") from None

    return delimiter, rows()


def _read(lines: Iterator[str], layout: Layout) -> TraceFile:
    delimiter, rows = _rows(lines, layout)
    if not (first := next(rows, None)):
        raise SimulationError("the file is empty")
    header = [name.strip() for name in first[1]]
    if len(header) == 2 and all(name[:1].isdigit() for name in header):
        header, rows = ["arrival", "service"], itertools.chain([first], rows)
    try:
        chosen = columns.choose(header, layout)
    except SimulationError as error:
        raise SimulationError(f"line {first[0]}: {error}") from None
    read_job = _job_reader(chosen, layout, len(header), decimal_comma=delimiter == ";")

    arrivals, services, job_lines, unfinished = array("d"), array("d"), array("L"), []
    for line, row in rows:
        try:
            arrival, service = read_job(row)
        except ValueError as error:
            raise SimulationError(f"line {line}: {error}") from None
        if service is None:
            unfinished.append(line)
        else:
            arrivals.append(arrival)
            services.append(service)
            job_lines.append(line)
    last = chosen[-1].name
    if not arrivals:
        raise SimulationError(f"{last} is empty in every row" if unfinished else "there are no jobs under the header")

    earliest, latest = min(arrivals), max(arrivals)
    if latest - earliest > LONGEST_SPAN_DAYS * 86400:
        raise SimulationError(
            f"line {job_lines[arrivals.index(earliest)]} and line {job_lines[arrivals.index(latest)]} are over "
            f"{LONGEST_SPAN_DAYS} days apart, which is the limit: correct one, or pass --time-unit ms"
        )
    if not (layout.time_unit or chosen[0].unit) and _may_be_spreadsheet_days(earliest, latest):
        raise SimulationError(
            f"line {job_lines[0]}: {chosen[0].name} may count days, as a spreadsheet does, or seconds: "
            "pass --time-unit d or --time-unit s"
        )
    trace = trace_of(arrivals, services, clock_offset=0 if EARLIEST_UNIX_TIME < earliest < 1e11 else A_MONDAY)
    notes = []
    if unfinished:
        notes += [f"left out {count(len(unfinished), 'job')} with no {last}, the first on line {unfinished[0]}"]
    if len(chosen) == 2 and not (layout.duration_unit or chosen[1].unit):
        notes += [f"bare numbers in {last} were read as seconds; --duration-unit changes that"]
    return TraceFile(trace, tuple(notes))


def _may_be_spreadsheet_days(earliest: float, latest: float) -> bool:
    return 36_526 <= earliest < 55_000 and latest - earliest < LONGEST_SPAN_DAYS  # The years 2000 to 2050.


def _job_reader(
    chosen: tuple[Column, ...], layout: Layout, width: int, *, decimal_comma: bool
) -> Callable[[list[str]], tuple[float, float | None]]:
    """Makes a function from a row to its arrival and its service time, which is None if the job is unfinished."""

    def cell_reader(column: Column, *, is_time: bool) -> Callable[[list[str]], float | None]:
        unit = (layout.time_unit if is_time else layout.duration_unit) or column.unit
        notation = Notation(unit, decimal_comma, layout.time_format)
        parse = notation.time if is_time else notation.duration

        def read_cell(row: list[str]) -> float | None:
            text = row[column.index].strip()
            try:
                return None if text in _NO_VALUE else parse(text)
            except ValueError as error:
                raise ValueError(f"{column.name} {text[:40]!r} {error}") from None

        return read_cell

    has_span, needed = len(chosen) == 3, max(column.index for column in chosen) + 1
    read_arrival = cell_reader(chosen[0], is_time=True)
    read_start = cell_reader(chosen[1], is_time=True) if has_span else lambda _: 0.0
    read_finish = cell_reader(chosen[-1], is_time=has_span)

    def read_job(row: list[str]) -> tuple[float, float | None]:
        if len(row) != width and (len(row) < needed or "".join(row[width:]).strip()):
            raise ValueError(f"the header has {width} columns, and this row has {len(row)}")
        arrival, start, finish = read_arrival(row), read_start(row), read_finish(row)
        if arrival is None:
            raise ValueError(f"{chosen[0].name} is empty")
        if start is None or finish is None:
            return arrival, None
        if finish < start:
            raise ValueError(f"{chosen[-1].name} is {f'before {chosen[1].name}' if has_span else 'negative'}")
        if finish - start > LONGEST_JOB_SECONDS:
            option = "--time-unit" if has_span else "--duration-unit"
            limit = format_duration(LONGEST_JOB_SECONDS)
            raise ValueError(f"the job ran for longer than the limit of {limit}: correct it, or pass {option} ms")
        return arrival, finish - start

    return read_job
