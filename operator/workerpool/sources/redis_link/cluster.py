"""Redis Cluster. Where a key lives is learnt from redirections, so it needs no setting and no further permission."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from redis.crc import key_slot

from workerpool.sources.errors import SourceError
from workerpool.sources.redis_link.server import Server, key_of, named_by_broker
from workerpool.sources.redis_link.wire import Command, Replies, error_code

MOST_REDIRECTIONS = 3
MOST_NODES = 256


class Cluster:
    def __init__(self, seed: Server) -> None:
        self._seed = seed
        self._nodes = {(seed.endpoint.host, seed.endpoint.url.port or 0): seed}
        self._owners: dict[int, Server] = {}
        self.guide = seed
        """The node that is asked about a slot whose owner is not known."""

    async def run(self, commands: Sequence[Command]) -> Replies:
        slots = _slots(commands)
        replies: Replies = [None] * len(commands)
        importing: dict[int, Server] = {}
        left = list(range(len(commands)))
        for _ in range(MOST_REDIRECTIONS + 1):
            shares: defaultdict[Server, list[int]] = defaultdict(list)
            for index in left:
                shares[importing.get(index) or self._owners.get(slots[index], self.guide)].append(index)
            answers = await asyncio.gather(
                *(self._ask(node, [(commands[i], i in importing) for i in share]) for node, share in shares.items())
            )
            left, importing = [], {}
            for (node, share), answer in zip(shares.items(), answers, strict=True):
                for index, reply in zip(share, answer, strict=True):
                    replies[index] = reply
                    if (code := error_code(reply)) == "MOVED":
                        self._owners[slots[index]] = self._node_named(reply, node)
                    elif code == "ASK":
                        importing[index] = self._node_named(reply, node)
                    else:
                        continue
                    left.append(index)
            if not left:
                return replies
        raise SourceError("Unreachable", "the nodes of the Redis Cluster disagree on where the queue is")

    def forget(self, node: Server) -> None:
        """Another node will know who has taken over its slots."""
        self._owners = {slot: owner for slot, owner in self._owners.items() if owner is not node}
        if self.guide is node:
            nodes = list(self._nodes.values())
            self.guide = next(iter(self._owners.values()), nodes[(nodes.index(node) + 1) % len(nodes)])

    def close(self) -> None:
        for node in self._nodes.values():
            node.close()

    async def _ask(self, node: Server, commands: list[tuple[Command, bool]]) -> Replies:
        sent: list[Command] = []
        positions = []
        for command, is_importing in commands:
            sent += [("ASKING",), command] if is_importing else [command]
            positions.append(len(sent) - 1)
        try:
            replies = await node.run(sent)
        except SourceError as error:
            if error.reason != "BadReply":
                self.forget(node)
            raise
        except asyncio.CancelledError:  # The caller's patience may run out before a hung node's.
            self.forget(node)
            raise
        return [replies[position] for position in positions]

    def _node_named(self, redirection: Exception, sender: Server) -> Server:
        host, _, port = str(redirection).rpartition(" ")[2].rpartition(":")
        if not port.isdecimal() or host == "?":
            raise SourceError("BadReply", "the Redis Cluster does not give its nodes' addresses: have it announce them")
        address = (host or sender.endpoint.host, int(port))
        if address not in self._nodes:
            if len(self._nodes) >= MOST_NODES:
                self._start_again()
            self._nodes[address] = named_by_broker(self._seed.endpoint, *address)
        return self._nodes[address]

    def _start_again(self) -> None:
        """Pods come back at new addresses, and the old ones would pile up."""
        self.close()
        self._nodes = {address: node for address, node in self._nodes.items() if node is self._seed}
        self._owners, self.guide = {}, self._seed


def _slots(commands: Sequence[Command]) -> list[int]:
    """A command with no key, such as TIME, goes with the first that has one."""
    keys = [key.encode() if isinstance(key, str) else key for key in map(key_of, commands)]
    first = next(filter(None, keys), b"")
    return [key_slot(key or first) for key in keys]
