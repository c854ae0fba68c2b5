"""Styled text. Nothing here is read as markup."""

from rich.text import Text

from workerpool.cli.text import printable

_STATE_STYLES = {"Ready": "green", "RollingOut": "cyan", "Paused": "yellow", "Unknown": "yellow"}


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def state_style(state: str) -> str:
    return _STATE_STYLES.get(state, "red")


def known(value: object) -> str:
    return "-" if value is None else str(value)
