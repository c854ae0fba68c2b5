"""One line for each thing that happened, as JSON or as text, and never in a broker's or a library's words."""

import logging
import sys
import traceback

from pythonjsonlogger.json import JsonFormatter

_QUOTED = ("workerpool", "kopf")
"""kopf talks only to the API server. Any other library may quote a broker's URL or reply, at any level."""
_ABOUT_BUGS = ("asyncio", "unraisable")


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp="time")
        if as_json
        else logging.Formatter("%(asctime)s %(levelname)-7s %(pool)s: %(message)s", "%X", defaults={"pool": "operator"})
    )
    handler.addFilter(_demote_retries)
    handler.addFilter(lambda record: _censor(record, debugging=level == "debug"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("workerpool").setLevel(level.upper())
    logging.captureWarnings(True)
    sys.unraisablehook = lambda failure: logging.getLogger("unraisable").warning("", exc_info=failure.exc_value)


def _demote_retries(record: logging.LogRecord) -> bool:
    """kopf calls every retry an error, though the API server asks for one whenever the CRD changes."""
    if record.name.startswith("kopf") and "will retry" in str(record.msg):
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


def _censor(record: logging.LogRecord, *, debugging: bool) -> bool:
    """Keeps where something went wrong. A client's trouble with its broker is in the pool's status already."""
    library = record.name.partition(".")[0]
    if library not in _QUOTED:
        if not (debugging or library in _ABOUT_BUGS):
            return False
        where = f"{record.pathname}:{record.lineno}"
        bare = logging.LogRecord(record.name, record.levelno, "", 0, f"text withheld, from {where}", (), None)
        bare.exc_info = record.exc_info
        record.__dict__ = bare.__dict__  # Without the fields that came as `extra`, too.
    if record.exc_info and (error := record.exc_info[1]):
        frames = "".join(traceback.format_tb(error.__traceback__))
        record.msg, record.args = f"{record.getMessage()}\n{frames}{type(error).__name__}", ()
    record.exc_info = record.exc_text = None
    return True
