"""`make demo-reports`: the reports service on a real local cluster, until Ctrl-C."""

import os
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from hack.cluster import cluster
from hack.cluster.base import NAME_VARIABLE
from hack.host import SetupError, plain_errors, say
from hack.testbed import open_testbed
from hack.testbed.reports import Reports, run_reports

SECONDS_PER_MONTH = 5
SLOW = {"scaling": {"maxReplicas": 4, "serviceTime": "1m", "targetWait": "10s"}}
REPORTS_OF_GLOBEX = 12
STAGES = "SELECT stage, count(*) FROM jobs WHERE queue = %s GROUP BY stage ORDER BY stage"


def relay(door: socket.socket, port: int) -> None:
    """Pass the browser's connections on to a port in the cluster's network, which it cannot reach itself."""

    def pump(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def serve(browser: socket.socket) -> None:
        with browser, socket.create_connection(("127.0.0.1", port)) as service:
            threading.Thread(target=pump, args=(browser, service), daemon=True).start()
            pump(service, browser)

    with suppress(OSError):  # The door closes when the demo ends.
        while True:
            threading.Thread(target=serve, args=(door.accept()[0],), daemon=True).start()


def summary(reports: Reports) -> str:
    def line(queue: str, pods: int) -> str:
        jobs = ", ".join(f"{count} {stage}" for stage, count in reports.sql(STAGES, queue))
        return f"{queue}: {pods} pod{'s' * (pods != 1)}, {jobs or 'no jobs'}"

    return f"{line('quick', len(reports.quick.pods))}  |  {line('slow', len(reports.slow.pods))}"


def play(door: socket.socket) -> None:
    say("Installing the chart, PostgreSQL and the service")
    with (
        open_testbed("demo") as bed,
        run_reports(bed, seconds_per_month=SECONDS_PER_MONTH, slow=SLOW, quick={}) as reports,
    ):
        threading.Thread(target=relay, args=(door, urlsplit(reports.url).port), daemon=True).start()
        for _ in range(REPORTS_OF_GLOBEX):
            reports.submit("globex", "last-year")
        print(f"\n  Open     http://127.0.0.1:{door.getsockname()[1]}/\n  API key  {reports.keys['acme']}\n")
        print(f"Another tenant has asked for {REPORTS_OF_GLOBEX} yearly reports. Those over its quota are held:")
        print("they add no pods, and yours need not wait for them. Ctrl-C removes everything.\n")
        shown = ""
        while True:
            if (latest := summary(reports)) != shown:
                print(time.strftime("%X"), shown := latest, flush=True)
            time.sleep(1)


def main() -> None:
    # The socket is opened first, so that it belongs to the machine's own network.
    with socket.create_server(("127.0.0.1", 0)) as door, cluster(os.environ.get(NAME_VARIABLE) or "demo").running():
        try:
            play(door)
        except AssertionError as error:
            raise SetupError("\n".join([str(error), *getattr(error, "__notes__", [])])) from None


if __name__ == "__main__":
    with plain_errors():
        main()
