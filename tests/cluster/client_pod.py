"""Commands in the client's pod."""

import io
import json
import subprocess
import tarfile
from contextlib import contextmanager

from tests.support.servers import wait_until


class ClientPod:
    """`variables` are added to the commands' environment."""

    def __init__(self, deployment, **variables):
        self._deployment = deployment
        self._exec_arguments = ["exec", "--stdin", "client", "--", "env"]
        self._exec_arguments += [f"{name}={value}" for name, value in variables.items()]

    def run_command(self, *command, stdin=b""):
        return self._deployment.run_kubectl(*self._exec_arguments, *command, stdin=stdin)

    def run_timbrel_json(self, *arguments):
        output = self.run_command("timbrel", *arguments, "--json")
        return [json.loads(line) for line in output.splitlines()]

    def wait_for_catalog(self):
        """The gateway reconnects some seconds after the pod is ready."""
        self.run_command("timeout", "120", "sh", "-c", "until timbrel jobs; do sleep 1; done")

    def upload_files(self, files):
        """Copy each local path in `files` to its key, relative to the pod's working directory."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
            for name, path in files.items():
                archive.add(path, name)
        self.run_command("tar", "--extract", stdin=buffer.getvalue())

    def run_load_test(self, *options):
        """Run one load test to completion, and return its summary."""
        return _read_summary(self._start_load_test(*options))

    @contextmanager
    def generate_load(self, *options):
        """Run a load test in the background. Yield a dict that receives its summary on exit."""
        process, summary = self._start_load_test("--seconds=3600", *options), {}
        try:
            # ghz has been started when the script has a child.
            list_children_script = (
                f"grep -ls '^PPid:.{process.remote_pid}$' /proc/[0-9]*/status; true"
            )
            wait_until(lambda: self.run_command("sh", "-c", list_children_script))
            yield summary
        finally:
            self.run_command("sh", "-c", f"kill -INT {process.remote_pid}")
            summary |= _read_summary(process)

    def _start_load_test(self, *options):
        script = 'echo $$; exec python loadtest/run.py "$@"'
        kubectl_exec = [*self._deployment.command, *self._exec_arguments]
        command = [*kubectl_exec, "sh", "-c", script, "sh", *options]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        process.remote_pid = int(process.stdout.readline())
        return process


def _read_summary(process):
    summary = json.loads(process.communicate()[0])
    print(summary)
    return summary
