"""Any queue that Prometheus can see: a query for each signal, and one for the age of the samples behind them."""

import asyncio
import math
import re
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from workerpool.api.sources.prometheus import Prometheus
from workerpool.api.units import format_duration
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.departures import Departures
from workerpool.sources.errors import SourceError
from workerpool.sources.http_link import SCHEMES, TIMEOUT_SECONDS, HttpLink
from workerpool.sources.pacing import every
from workerpool.sources.reader import Context, Read

USUAL_SCRAPE_SECONDS = 30
LONGEST_SCRAPE_SECONDS = 120
LARGEST_VALUE = 1e12
_AGE = "age"

_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `[^`]*` """
_MATCHERS = rf"""\{{ (?: {_STRING} | [^{{}}"'`] )* \}}"""
_TOKEN = re.compile(
    rf"""
    {_STRING} | \#.* | \[ [^\]]* \] | [0-9.][\w.]*
    | (?i: by|without|on|ignoring|group_left|group_right ) \s* \( [^)]* \)
    | [\w:]++ (?= \s* (?: \( | (?i: by|without ) \b ) )
    | (?i: and|or|unless|bool|offset|atan2|group_left|group_right|inf|nan ) (?! [\w:] )
    | (?P<selector> [\w:]+ (?: \s* {_MATCHERS} )? | {_MATCHERS} )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Series:
    labels: Mapping[str, str]
    value: float


@asynccontextmanager
async def open_reader(spec: Prometheus, context: Context) -> AsyncIterator[Read]:
    headers = {"X-Scope-OrgID": spec.tenant} if spec.tenant else {}
    if spec.bearer_token_from:
        token = context.values[spec.bearer_token_from].strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise SourceError("InvalidSource", "bearerTokenFrom must hold just the token, as one word")
        headers["Authorization"] = f"Bearer {token}"
    queries: dict[str, str] = spec.queries.model_dump(exclude_none=True)
    if age := age_query(filter(None, (spec.queries.waiting, spec.queries.running))):
        queries[_AGE] = age

    async with context.links.share(HttpLink, context.endpoint(spec, SCHEMES)) as http:
        departures = Departures()
        lags: deque[float] = deque(maxlen=math.ceil(LONGEST_SCRAPE_SECONDS / spec.interval))

        async def read() -> Sample:
            asked = (_ask(http, name, query, headers) for name, query in queries.items())
            answers: dict[str, list[Series]] = {}
            # In order, so that a mistake is reported in the query that has it, and the same way each time.
            for name, answer in zip(queries, await asyncio.gather(*asked, return_exceptions=True), strict=True):
                if isinstance(answer, BaseException):
                    raise answer
                answers[name] = answer
            if (by_pod := answers.get("runningByPod")) is not None:
                # A series outlives its pod, and its last scrape shows the job that the pod went on to finish.
                departed = departures.among((series.labels.get("pod", "") for series in by_pod), context.pods())
                answers["runningByPod"] = [series for series in by_pod if series.labels.get("pod") not in departed]
            sample = sample_of(answers, spec)
            # Another target's scrape may be almost due just after this one's, so the lag is the worst of a whole round.
            lags.append(sample.lag_seconds)
            return replace(sample, lag_seconds=max(lags))

        yield every(spec.interval, read)


def selectors(query: str) -> list[str]:
    """The series that a query reads: `sum by (a) (rate(x{b="c"}[5m])) / y` reads `x{b="c"}` and `y`."""
    return [token["selector"] for token in _TOKEN.finditer(query) if token["selector"]]


def age_query(queries: Iterable[str]) -> str:
    """Any function or operator stamps its result with the present, so only bare selectors show their age."""
    distinct = dict.fromkeys(selector for query in queries for selector in selectors(query))
    # One that names no metric can match series that differ only in name, which timestamp() refuses.
    named = [selector for selector in distinct if not selector.startswith("{")]
    return " or ".join(
        f'label_replace(time() - max(timestamp({selector})), "selector", "{index}", "", "")'
        for index, selector in enumerate(named)
    )


async def _ask(http: HttpLink, name: str, query: str, headers: Mapping[str, str]) -> list[Series]:
    form = {"query": query, "timeout": f"{TIMEOUT_SECONDS}s"}
    reply = await http.request("api", "v1", "query", form=form, headers=headers)
    if reply.status in (400, 422):
        if name == _AGE:
            return []  # A dialect, such as MetricsQL, has words that are taken for selectors.
        raise SourceError("InvalidSource", f"queries.{name} was refused: try it in Prometheus's own web page")
    match reply.json():
        case {"status": "success", "data": {"resultType": "scalar", "result": [_, str(value)]}}:
            return [Series({}, float(value))]
        case {"status": "success", "data": {"resultType": "vector", "result": list(result)}}:
            return [Series(each["metric"], float(each.get("value", (0, "NaN"))[1])) for each in result]
        case {"status": "success", "data": {"resultType": "matrix" | "string"}}:
            raise SourceError("InvalidSource", f"queries.{name} must give a number, not a range or a string")
    raise SourceError("BadReply", f"{reply.address} does not answer like Prometheus: check the URL")


def sample_of(answers: Mapping[str, list[Series]], spec: Prometheus) -> Sample:
    """`answers` goes by each query's name in the spec."""

    def number(name: str) -> float | None:
        return _one_number(name, answers[name]) if name in answers else None

    def count(name: str) -> int | None:
        return None if (value := number(name)) is None else math.ceil(value)

    waiting = math.ceil(_one_number("waiting", answers["waiting"]))
    age = max((series.value for series in answers.get(_AGE, ())), default=0.0)
    if age > spec.max_age:
        problem = f"the newest sample behind the queries is over {format_duration(spec.max_age)} old"
        raise SourceError("Stale", f"{problem}: check the exporter, or raise maxAge")

    holders = tuple(map(_holder, answers["runningByPod"])) if "runningByPod" in answers else None
    running = count("running")
    if running is None and holders:
        running = sum(holder.jobs for holder in holders)
    # While no job finishes there is no mean: it is 0 / 0, or its series went with the last worker.
    timed = [series for series in answers.get("serviceTime", ()) if math.isfinite(series.value) and series.value]
    return Sample(
        waiting=waiting,
        running=running,
        oldest_wait_seconds=number("oldestWait"),
        dead_letters=count("deadLetters"),
        arrival_rate=number("arrivalRate"),
        service_seconds=_one_number("serviceTime", timed) if timed else None,
        holders=holders,
        lists_idle=holders is not None,
        # In whole steps, so that an idle queue's samples are equal.
        lag_seconds=spec.interval + USUAL_SCRAPE_SECONDS * max(1, math.ceil(age / USUAL_SCRAPE_SECONDS)),
    )


def _one_number(name: str, answer: list[Series]) -> float:
    if not answer:
        advice = "check the exporter and the labels. If none really means zero, end it with `or vector(0)`"
        raise SourceError("QueueMissing", f"queries.{name} matches no series: {advice}")
    if len(answer) > 1:
        raise SourceError("InvalidSource", f"queries.{name} gives several series: wrap it in sum() or max()")
    return _checked(name, answer[0].value)


def _checked(name: str, value: float) -> float:
    if not 0 <= value <= LARGEST_VALUE:
        problem = f"queries.{name} gives NaN, a negative number or one over 10^12"
        raise SourceError("BadReply", f"{problem}: check it for a division by zero, or use clamp_min()")
    return value


def _holder(series: Series) -> Holder:
    if "pod" not in series.labels:
        raise SourceError("InvalidSource", "queries.runningByPod must keep the label `pod`: use sum by (pod) (...)")
    return Holder(series.labels["pod"], math.ceil(_checked("runningByPod", series.value)))
