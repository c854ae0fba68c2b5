"""One line for each thing that happened, as JSON or as text."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler()
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp="time")
        if as_json
        else logging.Formatter("%(asctime)s %(levelname)-7s %(pool)s: %(message)s", "%X", defaults={"pool": "operator"})
    )
    # Libraries stay at WARNING whatever the level: their debug lines quote requests, credentials included.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("workerpool").setLevel(level.upper())
