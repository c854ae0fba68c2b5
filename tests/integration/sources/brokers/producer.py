import json
import os
import subprocess
import threading
import weakref


class Producer:
    """A framework's own client in another language, which answers each line of JSON with another."""

    def __init__(self, command, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=os.environ | env, text=True, bufsize=1, **pipes)
        self._turn = threading.Lock()
        weakref.finalize(self, _end, self._process)

    def ask(self, request):
        with self._turn:
            print(json.dumps(request), file=self._process.stdin)
            return json.loads(self._process.stdout.readline())


def _end(process):
    process.kill()
    process.communicate()
