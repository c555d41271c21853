"""The bank over HTTP, forked from a parent process that has imported the MCP SDK already.

That import is nearly all of a server's start-up time. Only one server runs at a time.
"""

import json
import os
import runpy
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support import bank


class ForkedBank:
    def __init__(self, parent, path, sessions):
        self._parent, self._port = parent, 0
        self._env = {"BANK_DB": str(path), "BANK_SESSIONS": "1" * sessions}

    def start(self):
        """Returns once the server listens. A restart keeps the port."""
        self._port = int(self._ask([self._env, self._port]))
        self.url = f"http://127.0.0.1:{self._port}/mcp"

    def kill(self):
        self._ask("kill")

    def _ask(self, request):
        print(json.dumps(request), file=self._parent.stdin, flush=True)
        return self._parent.stdout.readline()


@contextmanager
def parent_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-m", __name__], env=env, text=True, **pipes) as parent:
        yield parent


def _main():
    child = None
    for request in map(json.loads, sys.stdin):
        if child:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        if request == "kill":
            child = None
            print(flush=True)
        elif not (child := os.fork()):
            env, port = request
            os.environ.update(env)
            sys.argv[1:] = [str(port)]
            runpy.run_path(bank.__file__, run_name="__main__")  # It prints its port.
            return


if __name__ == "__main__":
    _main()
