"""A trigger's address, credentials and certificates, as a source's connection block."""

import re
from urllib.parse import unquote

from workerpool.adoption.environment import KUBERNETES_VARIABLE, Value
from workerpool.adoption.keda.resources import NoSourceError
from workerpool.adoption.keda.trigger import Trigger
from workerpool.api.names import Json

_LOGIN = re.compile(r"(?P<scheme>[^/]+://)(?P<username>[^:]*)(:(?P<password>.*))?@(?P<rest>[^@]*)")


def address_of(trigger: Trigger, *names: str) -> Value:
    if not (value := trigger.value(*names)):
        raise NoSourceError(f"the {trigger.type} trigger has no {names[0]}")
    return value


def split_list(text: str) -> list[str]:
    if not (items := [each.strip() for each in text.split(",") if each.strip()]):
        raise NoSourceError("a list in a trigger is empty")
    return items


def url_block(trigger: Trigger, value: Value, scheme: str = "") -> Json:
    """A stored URL stays where it is. A written one loses its login to references."""
    if value.kind:
        return {"urlFrom": value.reference}
    text, block = value.text or "", {}
    if login := _LOGIN.fullmatch(text):
        text = login["scheme"] + login["rest"]
        for part in ("username", "password"):
            variable = KUBERNETES_VARIABLE.fullmatch(login[part] or "")
            credential = trigger.variable(variable[1]) if variable else Value(unquote(login[part] or ""))
            block[f"{part}From"] = trigger.refer_to(credential, part)
    text = trigger.spelt_out(Value(text or None), "the address")
    if re.search(r"[?&]password=", text):
        return {"urlFrom": trigger.refer_to(Value(text), "url")} | present(block)
    return {"url": text if "://" in text else f"{scheme}://{text}"} | present(block)


def host_and_others(trigger: Trigger, value: Value) -> tuple[Value, list[str]]:
    """The first of a list of servers, and the rest. A single one that is stored stays a reference."""
    if value.kind and "," not in (value.text or ""):
        if value.text is None:
            trigger.notes.guessed.append(f"the key {value.key} of {value.kind} {value.name} holds one address")
        return value, []
    first, *others = split_list(without_login(trigger, value))
    return Value(first), others


def without_login(trigger: Trigger, value: Value) -> str:
    text = trigger.spelt_out(value, "the address")
    if "@" in text:
        raise NoSourceError("the address would have to be rewritten, and it holds a password")
    return text


def login(trigger: Trigger) -> Json:
    return present({"usernameFrom": trigger.reference("username"), "passwordFrom": trigger.reference("password")})


def tls(trigger: Trigger, *, on: bool) -> Json:
    trigger.refuse("keyPassword")
    if trigger.is_on("unsafeSsl"):
        trigger.notes.to_do.append("unsafeSsl is not carried over: set tls.caFrom to the broker's authority")
    if not on:
        return {}
    return {"tls": certificates(trigger)}


def certificates(trigger: Trigger) -> Json:
    names = {"caFrom": ("ca",), "certFrom": ("cert", "Cert"), "keyFrom": ("key",)}
    return present({field: trigger.reference(*each) for field, each in names.items()})


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and value != []}
