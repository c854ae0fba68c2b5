"""Process 1 of a cluster's namespaces: it keeps the cluster's programs running, and they all end with it.

It runs in the state folder. `programs/NAME.json` holds a command line, and NAME is restarted while that file exists.
"""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from hack.cluster.settings import NODE_ADDRESS

# The kubelet sets these for the whole machine unless they read as it wants, so it is shown private copies.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def _do(command: str) -> None:
    subprocess.run(command.split(), check=True)


def make_private_folders() -> None:
    _do("mount --types tmpfs tmpfs /run")
    for folder in ("lib", "log"):
        Path(folder).mkdir(exist_ok=True)
        _do(f"mount --bind {folder} /var/{folder}")
    for setting, value in KUBELET_SYSCTLS.items():
        copy = Path("/run", Path(setting).name)
        copy.write_text(f"{value}\n")
        _do(f"mount --bind {copy} /proc/sys/{setting}")
    _do("mount --make-rshared /")  # with the pods only: unshare has cut the link to the machine's mounts


def make_network() -> None:
    _do("ip link set lo up")
    _do("ip link add node up type bridge")
    _do(f"ip address add {NODE_ADDRESS}/24 dev node")
    _do("ip route add default dev node")  # leads nowhere, but a Service's address needs some route


def supervise() -> None:
    running: dict[str, subprocess.Popen[bytes]] = {}
    while True:
        with suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:  # orphans too, as any process 1 must
                running = {name: process for name, process in running.items() if process.pid != ended}
        for program in Path("programs").glob("*.json"):
            if program.stem not in running:
                with suppress(FileNotFoundError), Path(f"log/{program.stem}.log").open("a") as log:
                    running[program.stem] = subprocess.Popen(json.loads(program.read_text()), stdout=log, stderr=log)
        time.sleep(0.25)


if __name__ == "__main__":
    make_private_folders()
    make_network()
    supervise()
