"""How to reach a broker: the block that every source kind shares."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from workerpool.api.model import Model, Name, ObjectName, Rule, both_or_neither, exactly_one

Url = Annotated[str, Field(min_length=1, max_length=2048)]


class KeyRef(Model):
    name: ObjectName
    """The object's name, in the pool's namespace."""
    key: Name
    """The key that holds the value."""


class ValueFrom(Model):
    rules = (
        exactly_one("secret_key_ref", "config_map_key_ref", message="set one of secretKeyRef and configMapKeyRef"),
    )

    secret_key_ref: KeyRef | None = None
    """A key of a Secret. It is read again when it rotates."""
    config_map_key_ref: KeyRef | None = None
    """A key of a ConfigMap. It is read again when it changes."""


class Tls(Model):
    rules = (both_or_neither("cert_from", "key_from", message="a client certificate needs both certFrom and keyFrom"),)

    ca_from: ValueFrom | None = None
    """PEM certificates to trust, in place of the public authorities."""
    cert_from: ValueFrom | None = None
    """A PEM client certificate."""
    key_from: ValueFrom | None = None
    """The client certificate's PEM private key."""


class Connection(Model):
    rules: ClassVar[tuple[Rule, ...]] = (exactly_one("url", "url_from", message="set one of url and urlFrom"),)

    url: Url | None = None
    """The broker's address. A short host name resolves in the pool's namespace, as it does for the workers."""
    url_from: ValueFrom | None = None
    """Where to find the address, for a URL that holds a password."""
    username_from: ValueFrom | None = None
    """Where to find the user name. It overrides the one in the URL."""
    password_from: ValueFrom | None = None
    """Where to find the password. It overrides the one in the URL."""
    tls: Tls | None = None
    """Connects over TLS, with a private authority or a client certificate if they are given."""


def references(model: Model) -> Iterator[ValueFrom]:
    """Every Secret or ConfigMap key that a model names, at any depth."""
    for _, value in model:
        if isinstance(value, ValueFrom):
            yield value
        elif isinstance(value, Model):
            yield from references(value)
