"""The `timbrel` command, and its servers, as real processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.servers import HOST, find_free_ports, wait_until
from timbrel.common.api.services import SERVICES

COMMAND = [sys.executable, "-m", "timbrel"]
KEPT_SETTINGS = ("CACHE", "WEIGHTS", "WEIGHTS_URL", "OFFLINE", "WORKERS")


def make_environment(**settings):
    """Return `os.environ` with `settings` in place of TIMBREL_* but KEPT_SETTINGS."""
    inherited = {name: value for name, value in os.environ.items() if "TIMBREL" not in name}
    kept_names = [f"TIMBREL_{name}" for name in KEPT_SETTINGS]
    kept_variables = {name: os.environ[name] for name in kept_names if name in os.environ}
    return (
        inherited
        | kept_variables
        | {f"TIMBREL_{name.upper()}": str(value) for name, value in settings.items()}
    )


def run_timbrel(*arguments, env, status=0, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], env=env, capture_output=True, text=True, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


def run_timbrel_json(*arguments, env, status=0):
    output = run_timbrel(*arguments, "--json", env=env, status=status).stdout
    return [json.loads(line) for line in output.splitlines()]


def is_serving(port):
    with suppress(grpc.RpcError), grpc.insecure_channel(f"{HOST}:{port}") as channel:
        response = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(), timeout=5
        )
        return response.status == response.SERVING
    return False


@contextmanager
def start_timbrel(*arguments, env, **options):
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], env=env, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class ServiceProcesses(ExitStack):
    """One process per role, on loopback ports. Each logs to a file in `directory`."""

    def __init__(self, directory, roles=SERVICES, extra_environment=(), **settings):
        super().__init__()
        ports = iter(find_free_ports(3 * len(SERVICES)))
        self.directory, self.roles, self.processes = directory, roles, {}
        self.ports = {role: next(ports) for role in SERVICES}
        self.probe_ports = {role: next(ports) for role in SERVICES}
        self.metrics_ports = {role: next(ports) for role in SERVICES}
        servers = {f"{role}_server": f"{HOST}:{port}" for role, port in self.ports.items()}
        self.address = servers.pop("recommend_server")
        self.env = make_environment(**{"home": directory / "home"} | servers | settings) | dict(
            extra_environment
        )

    def __enter__(self):
        with ExitStack() as cleanup:
            cleanup.callback(self.close)
            for role in self.roles:
                self.start(role)
            for role in self.roles:
                self.wait_until_serving(role)
            cleanup.pop_all()
        return self

    def start(self, role, name=None):
        ports = {
            "--port": self.ports,
            "--probe-port": self.probe_ports,
            "--metrics-port": self.metrics_ports,
        }
        options = [
            f"{flag}={ports_by_role[role]}"
            for flag, ports_by_role in ports.items()
            if role in ports_by_role
        ]
        log = self.enter_context(self.get_log_path(name or role).open("a"))
        process = self.enter_context(start_timbrel("run", role, *options, env=self.env, stderr=log))
        self.processes[name or role] = process

    def wait_until_serving(self, role):
        process = self.processes[role]
        wait_until(lambda: process.poll() is not None or is_serving(self.probe_ports[role]))
        assert process.poll() is None, self.get_log_path(role).read_text()

    def kill(self, role):
        self.processes[role].kill()
        self.processes[role].wait()

    def get_log_path(self, role):
        return self.directory / f"{role}.log"
