"""KEDA's PostgreSQL trigger. A pool runs no SQL of its user's, so the query is read for what it counts."""

import re
import shlex
from urllib.parse import quote

from workerpool.adoption.environment import KUBERNETES_VARIABLE, Value
from workerpool.adoption.keda.connections import present, url_block
from workerpool.adoption.keda.resources import NoSourceError
from workerpool.adoption.keda.trigger import Trigger
from workerpool.api.names import Json

LONGEST_QUERY = 4096

_PRESETS = {
    "procrastinate_jobs": "procrastinate",
    "river_job": "river",
    "oban_jobs": "oban",
    "solid_queue_ready_executions": "solidQueue",
    "solid_queue_jobs": "solidQueue",
}
_NAME = r'(?:\w+|"[^"]+")'
_TEXT = r"'([^']*)'(?:::\w+)?"
_COUNT = re.compile(
    rf"select (?:ceil\( ?)?count\([^()]+\)(?:::\w+)?(?: ?/ ?(?P<divisor>[0-9]{{1,6}})(?:\.0)?)?(?: ?\))?(?: as \w+)?"
    rf" from (?:(?P<schema>{_NAME})\.)?(?P<table>{_NAME})(?: where (?P<conditions>.+?))? ?;?",
    re.IGNORECASE,
)
_CHOICE = re.compile(rf"({_NAME})(?: ?= ?{_TEXT}| in ?\((?: ?{_TEXT} ?,?)+\))", re.IGNORECASE)
_DUE = re.compile(rf"({_NAME}) ?<=? ?(?:now\(\)|current_timestamp)", re.IGNORECASE)
_UNSET = re.compile(rf"({_NAME}) is null", re.IGNORECASE)
_RUNNING = re.compile(r"run|process|activ|doing|execut|progress|start|work|lock", re.IGNORECASE)
_USE_A_VIEW = "the query is more than a count of one table's rows by state and queue: put it in a view, for table.name"


def postgresql(trigger: Trigger) -> Json:
    query = " ".join(trigger.required("query").split())
    if not (found := _COUNT.fullmatch(query) if len(query) <= LONGEST_QUERY else None):
        raise NoSourceError(_USE_A_VIEW)
    schema, name = _unquoted(found["schema"] or ""), _unquoted(found["table"])
    conditions = re.split(" and ", found["conditions"], flags=re.IGNORECASE) if found["conditions"] else []
    if len(conditions) > 1 and any(" or " in each.lower() and _bare(each) == each for each in conditions):
        raise NoSourceError(_USE_A_VIEW)
    preset = "pgBoss" if name == "job" and "boss" in schema else _PRESETS.get(name)
    jobs = _of_library(trigger, preset, conditions) if preset else _of_table(trigger, name, conditions)
    trigger.around.jobs_a_pod = int(found["divisor"] or 0)
    return {"postgres": _connection(trigger) | present({"schemaName": schema or None} | jobs)}


def _of_library(trigger: Trigger, preset: str, conditions: list[str]) -> Json:
    queues: list[str] = []
    for condition in conditions:
        column, values = _choice(condition)
        if column in ("queue", "queue_name", "name"):
            queues = values
        elif re.search(r"\b(queue|queue_name|name)\b", condition):
            raise NoSourceError("the query chooses queues in another way than by listing them")
    trigger.notes.dropped.append(
        f"the query's conditions other than the queue: the {preset} preset knows which jobs wait"
    )
    return {"preset": preset, "queues": queues}


def _of_table(trigger: Trigger, name: str, conditions: list[str]) -> Json:
    table: Json = {"name": name}
    queues: list[str] = []
    for condition in conditions:
        column, values = _choice(condition)
        if re.search("state|status", column) and "stateColumn" not in table:
            running = [each for each in values if _RUNNING.search(each)]
            waiting = [each for each in values if each not in running]
            table |= {"stateColumn": column, "waitingStates": waiting, "runningStates": running}
        elif column and not queues:
            table["queueColumn"], queues = column, values
        elif due := _DUE.fullmatch(_bare(condition)):
            table["runAtColumn"] = _unquoted(due[1])
        elif (unset := _UNSET.fullmatch(_bare(condition))) and re.search("start|lock|finish|complet", unset[1]):
            table["startedAtColumn" if re.search("start|lock", unset[1]) else "finishedAtColumn"] = _unquoted(unset[1])
        else:
            raise NoSourceError(_USE_A_VIEW)
    trigger.notes.guessed.append(f"what the columns and states of {name} mean, and that it has an id column")
    if not (table.get("runningStates") or table.get("startedAtColumn")):
        trigger.notes.to_do.append("set table.runningStates or startedAtColumn, or busy workers may look idle")
    return {"table": present(table), "queues": queues}


def _choice(condition: str) -> tuple[str, list[str]]:
    """The column and its values, from `a = 'x' OR a = 'y'` or `a IN ('x', 'y')`. Otherwise empty."""
    parts = [_CHOICE.fullmatch(_bare(each)) for each in re.split(" or ", _bare(condition), flags=re.IGNORECASE)]
    columns = {_unquoted(part[1]) if part else "" for part in parts}
    return (columns.pop(), re.findall(_TEXT, condition)) if len(columns) == 1 else ("", [])


def _bare(condition: str) -> str:
    return condition[1:-1].strip() if condition.startswith("(") and condition.endswith(")") else condition


def _unquoted(name: str) -> str:
    return name.strip('"') if name.startswith('"') else name.lower()


def _connection(trigger: Trigger) -> Json:
    whole = trigger.value("connection")
    if whole is None:
        parts = {"host": "host", "port": "port", "dbname": "dbName", "sslmode": "sslmode"}
        place = {key: trigger.text(name) or "" for key, name in parts.items()}
        login = {"usernameFrom": trigger.reference("userName"), "passwordFrom": trigger.reference("password")}
        return {"url": _url(place)} | present(login)
    if whole.text is None:
        trigger.notes.guessed.append(
            f"the key {whole.key} of {whole.name} is a postgresql:// URL, not host=... user=..."
        )
    if whole.text is None or "://" in whole.text:
        return url_block(trigger, whole)
    if whole.kind == "Secret":
        raise NoSourceError(f"the key {whole.key} of Secret {whole.name} is not a postgresql:// URL: rewrite it as one")
    try:
        place = dict(pair.split("=", 1) for pair in shlex.split(whole.text))
    except ValueError:
        raise NoSourceError("the connection string is neither a URL nor key=value pairs") from None
    block: Json = {"url": trigger.spelt_out(Value(_url(place)), "the address")}
    for key, part in (("user", "username"), ("password", "password")):
        variable = KUBERNETES_VARIABLE.fullmatch(place.get(key, ""))
        credential = trigger.variable(variable[1]) if variable else Value(place.get(key, ""))
        block[f"{part}From"] = trigger.refer_to(credential, part)
    return present(block)


def _url(place: dict[str, str]) -> str:
    if not place.get("host"):
        raise NoSourceError("the postgresql trigger has no host")
    mode = f"?sslmode={place['sslmode']}" if place.get("sslmode") else ""
    return f"postgresql://{place['host']}:{place.get('port') or 5432}/{quote(place.get('dbname', ''), '$()')}{mode}"
