"""librdkafka's mock cluster of three brokers. They choose their own ports, so the given one is relayed to the first."""

import asyncio
import contextlib
import sys

from confluent_kafka import Producer

host = Producer({"test.mock.num.brokers": 3})
broker = host.list_topics(timeout=60).brokers[1]


async def copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)


async def relay(reader, writer):
    broker_reader, broker_writer = await asyncio.open_connection(broker.host, broker.port)
    await asyncio.gather(copy(reader, broker_writer), copy(broker_reader, writer))


async def main():
    await (await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
