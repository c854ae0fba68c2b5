import pytest

from workerpool.api.connection import Connection, ValueFrom
from workerpool.sources.endpoint import Network, Scheme, endpoint_of
from workerpool.sources.errors import SourceError

SCHEMES = {"redis": Scheme(6379), "rediss": Scheme(6379, tls=True)}
PASSWORD = {"secretKeyRef": {"name": "redis", "key": "password"}}


def endpoint(url, namespace="team", **fields):
    connection = Connection.model_validate({"url": url, **fields})
    return endpoint_of(connection, {ValueFrom.model_validate(PASSWORD): "from-secret"}, Network(namespace), SCHEMES)


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("redis://redis", "redis.team.svc:6379"),
        ("redis:7000", "redis.team.svc:7000"),
        ("redis://redis.other:7000/2", "redis.other:7000"),
        (" REDIS://u:p@10.0.0.1\n", "10.0.0.1:6379"),
    ],
)
def test_a_short_host_name_resolves_in_the_pools_namespace(url, address):
    assert endpoint(url).address == address


def test_credentials_come_from_the_url_unless_a_secret_overrides_them():
    assert (endpoint("redis://me:p%40ss@redis").username, endpoint("redis://me:p%40ss@redis").password) == (
        "me",
        "p@ss",
    )
    assert endpoint("redis://me:old@redis", passwordFrom=PASSWORD).password == "from-secret"


def test_connections_are_shared_only_between_identical_credentials():
    assert endpoint("redis://:a@redis") == endpoint("redis://:a@redis:6379")
    assert endpoint("redis://:a@redis") != endpoint("redis://:b@redis")
    assert endpoint("redis://redis", "one") != endpoint("redis://redis", "two")


@pytest.mark.parametrize(
    "url", ["hunter2", "unix:///hunter2.sock", "redis://me:hunter2/x@redis", "redis://hunter2:12#3@redis", "redis://"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(SourceError, match="must be redis:// or rediss://") as refusal:
        endpoint(url)
    assert "hunter2" not in str(refusal.value)


def test_an_endpoint_prints_no_credential():
    assert "hunter2" not in repr(endpoint("redis://hunter2:hunter2@redis"))


@pytest.mark.parametrize(
    "ip", ["127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "169.254.0.7", "fe80::1", "::ffff:127.0.0.1"]
)
def test_in_a_cluster_local_addresses_are_out_of_bounds(ip):
    assert not Network("team").permits(ip)
    assert Network(None).permits(ip)
    assert Network("team").permits("10.96.0.5")
