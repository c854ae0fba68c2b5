"""`python start.py FILE [KEEP_SECONDS]` starts a workflow, whose id is the file's name."""

import argparse
import asyncio

import settings
from temporalio.client import Client
from workflow import Order, Transcode


async def start(order: Order) -> None:
    client = await Client.connect(settings.ADDRESS)
    await client.start_workflow(Transcode.run, order, id=order.source, task_queue=settings.TASK_QUEUE)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source", help="a file in the media volume")
parser.add_argument("keep_seconds", type=float, nargs="?", default=Order.keep_seconds)
asyncio.run(start(Order(**vars(parser.parse_args()))))
