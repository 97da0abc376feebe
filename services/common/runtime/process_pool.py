"""Run functions in child processes, so that a crash or a hang fails only one call.

The standard library's pool cannot terminate a single call, breaks as a whole when a child dies,
and re-imports the caller's main script.
"""

import gc
import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Self

POLL_SECONDS = 0.05
PIPE_BYTES = 1 << 18
# There is one child per core. One thread also makes rounding independent of the core count.
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class WorkerDiedError(Exception):
    """The child crashed, or was killed after its timeout."""


class ProcessPool:
    """Up to `process_count` child processes, started on demand. Thread-safe."""

    def __init__(self, process_count: int) -> None:
        self._children = [_ChildProcess() for _ in range(process_count)]
        self._idle_children = queue.LifoQueue[_ChildProcess]()
        for child in self._children:
            self._idle_children.put(child)

    def call_function[Result](
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout: float = float("inf"),
        check: Callable[[], None] = lambda: None,
    ) -> Result:
        """Return `function(*arguments)` from a child, or raise its exception.

        `check` is called every POLL_SECONDS; if it raises, the child is killed. `timeout` is in
        seconds.
        """
        child = None
        while child is None:
            check()
            with suppress(queue.Empty):
                child = self._idle_children.get(timeout=POLL_SECONDS)
        try:
            result, error = child.run_task((function, arguments), timeout, check)
        except BaseException:
            child.kill_process()
            raise
        finally:
            self._idle_children.put(child)
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        for child in self._children:
            child.kill_process()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _ChildProcess:
    _process: subprocess.Popen[bytes] | None = None

    def run_task(self, task: object, timeout: float, check: Callable[[], None]) -> Any:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pipesize=PIPE_BYTES,
                env=os.environ
                | SINGLE_THREAD_ENVIRONMENT
                | {"PYTHONPATH": os.pathsep.join(sys.path)},
                # Only the parent handles the signals sent to its process group.
                start_new_session=True,
            )
        process = self._process
        assert process.stdin
        assert process.stdout
        deadline = time.monotonic() + timeout
        try:
            pickle.dump(task, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            poller = select.poll()
            poller.register(process.stdout, select.POLLIN)
            while not poller.poll(1000 * POLL_SECONDS):
                check()
                if time.monotonic() > deadline:
                    raise WorkerDiedError(f"took more than {timeout:g} s")
            return pickle.load(process.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            exit_status = process.wait()
            cause = (
                signal.strsignal(-exit_status) if exit_status < 0 else f"exit status {exit_status}"
            )
            raise WorkerDiedError(f"crashed ({cause})") from None

    def kill_process(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(1)
    os._exit(1)


def _run_next_task(result_pipe: BinaryIO) -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    outcome: tuple[Any, Exception | None]
    try:
        outcome = function(*arguments), None
    except Exception as error:
        error.add_note(traceback.format_exc())
        outcome = None, error
    pickle.dump(outcome, result_pipe, pickle.HIGHEST_PROTOCOL)
    result_pipe.flush()


def _serve_tasks() -> None:
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    result_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Redirect stdout, so that a library's output cannot corrupt the pipe.
    with suppress(EOFError, BrokenPipeError):
        while True:
            _run_next_task(result_pipe)
            # PyAV leaves large native buffers in cycles, and the collector ignores their size.
            # Freezing the surviving objects keeps the next collection fast.
            gc.collect()
            gc.freeze()
    os._exit(0)


if __name__ == "__main__":
    _serve_tasks()
