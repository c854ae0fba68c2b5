"""A worker that leaves a file for all that happens to it, and finishes its "job" when the test says so."""

import os
import signal
import socket
import threading
import time
from pathlib import Path

PORT, TOKEN = int(os.environ["WORKERPOOL_CONTROL_PORT"]), os.environ["WORKERPOOL_CONTROL_TOKEN"]
told = []


def note(what):
    Path(f"{what}.{os.getpid()}.{time.time_ns()}").touch()


def hear(how):
    note(how)
    told.append(how)


def watch():
    if master.makefile().readline() == "shutdown\n":
        hear("notice")


if os.name == "posix":
    signal.signal(signal.SIGTERM, lambda *_: hear("SIGTERM"))
    signal.signal(signal.SIGUSR1, lambda *_: note("SIGUSR1"))
master = socket.create_connection(("127.0.0.1", PORT))
master.sendall(f"{TOKEN} watch\n".encode())
threading.Thread(target=watch, daemon=True).start()
note("started")

asked = False
while not (told and Path("finish").exists()):
    if Path("ask").exists() and not asked:
        master.sendall(f"{TOKEN} shutdown\n".encode())
        asked = True
    time.sleep(0.01)
note("finished")
