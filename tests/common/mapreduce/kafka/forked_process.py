"""Python processes forked from a server that has already imported preload.py.

A new interpreter would spend about two CPU seconds on imports and on loading numba's cache.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
from unittest.mock import patch

from timbrel.common.runtime.process_pool import SINGLE_THREAD_ENVIRONMENT

TIMEOUT_SECONDS = 150

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([f"{__package__}.preload"])


class ForkedProcess:
    """Runs `python -m module *arguments`, with the relevant methods of `subprocess.Popen`."""

    def __init__(self, module, arguments, environment, log_path):
        self.args, self.log_path = [module, *map(str, arguments)], log_path
        log_path.touch()
        self._process = _context.Process(
            target=_run_module, args=(self.args, environment, log_path), daemon=True
        )
        with patch.dict(os.environ, SINGLE_THREAD_ENVIRONMENT):  # The server inherits it.
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join(TIMEOUT_SECONDS)
        return self.poll()

    def send_signal(self, signal_number):
        os.kill(self.pid, signal_number)

    def kill(self):
        self._process.kill()

    def stop_gracefully(self):
        self.send_signal(signal.SIGTERM)
        assert self.wait() == 0

    def count_outcome(self, outcome):
        return self.log_path.read_text().count(f"): {outcome}.")


def _run_module(arguments, environment, log_path):
    with log_path.open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = str(log_path.parent)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")
