"""Keys of Secrets and ConfigMaps. They are fetched by name, so the operator needs no right to list or watch them."""

import base64
from collections.abc import Iterable

from workerpool.api.connection import ValueFrom
from workerpool.api.names import Json, Key
from workerpool.cluster.client import CONFIG_MAPS, SECRETS, Client, ClusterError


class MissingValueError(Exception):
    pass


async def read_values(client: Client, namespace: str, references: Iterable[ValueFrom]) -> dict[ValueFrom, str]:
    """Each object is read once, so that a certificate and its key are never from different rotations."""
    objects: dict[tuple[str, str], Json] = {}
    values = {}
    for reference in references:
        kind, resource = ("Secret", SECRETS) if reference.secret_key_ref else ("ConfigMap", CONFIG_MAPS)
        target = reference.secret_key_ref or reference.config_map_key_ref
        assert target is not None
        named = f'{kind} "{target.name}"'
        if (kind, target.name) not in objects:
            try:
                objects[kind, target.name] = await client.get(resource, Key(namespace, target.name))
            except ClusterError as error:
                if error.status == 404:
                    raise MissingValueError(f"{named} does not exist in namespace {namespace}: create it") from None
                if error.status == 403:
                    raise MissingValueError(f"the operator may not read {named}: grant it get") from None
                raise
        value = objects[kind, target.name].get("data", {}).get(target.key)
        if value is None:
            raise MissingValueError(f'{named} has no key "{target.key}": add it, or correct the reference')
        text = base64.b64decode(value).decode(errors="replace") if reference.secret_key_ref else value
        # `echo` and editors leave a final newline that is no part of the password.
        values[reference] = text.rstrip("\r\n")
    return values
