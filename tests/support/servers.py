"""Real servers on free loopback ports: SeaweedFS for S3, and the base of kafka_broker.py.

with S3Server(directory) as s3:
    settings = Settings(blobs=s3.address)
    environment = os.environ | s3.environment
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock
from obstore.exceptions import BaseError
from obstore.store import S3Store

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
HOST = "127.0.0.1"
# Below the ephemeral ports, any of which a connection may take before a server has started.
SERVER_PORTS = range(20_000, 30_000)


def fetch_tool(name):
    """Install `name` if it is missing. For "kafka", return the directory of its jars."""
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "lock"):
        return subprocess.check_output([ROOT / "scripts/fetch-servers", name], text=True).strip()


def find_program(name):
    """Return the path of `weed` or `grpcurl`, installing it if it is missing."""
    fetch_tool(name)
    return shutil.which(name, path=f"{TOOLS / 'conda/bin'}{os.pathsep}{os.environ['PATH']}")


def find_free_ports(count):
    """Return ports that neither the kernel nor another test process hands out meanwhile."""
    ports, counter_path = [], Path(tempfile.gettempdir(), f"timbrel-test-port-{os.getuid()}")
    with FileLock(counter_path.with_suffix(".lock")):
        counter_path.touch()
        index = int(counter_path.read_text() or 0)
        while len(ports) < count:
            index = (index + 1) % len(SERVER_PORTS)
            with suppress(OSError), socket.create_server((HOST, SERVER_PORTS[index])):
                ports.append(SERVER_PORTS[index])
        counter_path.write_text(str(index))
    return ports


def wait_until(condition, timeout_seconds=120):
    """Poll `condition`, and return its first truthy result."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} timed out after {timeout_seconds} s"
        time.sleep(0.05)
    return value


class Server:
    """A server process, which may be restarted with the same ports and data."""

    def __init__(self, directory):
        self.directory = directory
        self.directory.mkdir(parents=True, exist_ok=True)
        self.log_path = directory / "server.log"
        self.process = None

    def start(self):
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                self.build_command(), cwd=self.directory, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_ready())
            assert self.process.poll() is None, self.log_path.read_text()[-4000:]
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Send SIGKILL, which simulates a crash."""
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class S3Server(Server):
    """`address` is an empty bucket. A client process needs the variables in `environment`: with
    explicit keys, obstore does not query a metadata service."""

    BUCKET, ACCESS_KEY, SECRET_KEY = "timbrel", "tests", "a-secret-for-tests"

    def __init__(self, directory):
        super().__init__(Path(directory, "s3"))
        components = ("master", "volume", "filer", "s3")
        names = [f"{component}.port{kind}" for component in components for kind in ("", ".grpc")]
        self.ports = dict(zip(names, find_free_ports(len(names)), strict=True))
        self.address = f"s3://{self.BUCKET}"
        self.environment = {
            "AWS_ENDPOINT": f"http://{HOST}:{self.ports['s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": self.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET_KEY,
        }
        keys = {"accessKey": self.ACCESS_KEY, "secretKey": self.SECRET_KEY}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (self.directory / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def stop(self):
        super().stop()
        for name, port in self.ports.items():  # These socket paths are not configurable.
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(
                missing_ok=True
            )

    def build_command(self):
        return [
            *[find_program("weed"), "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"],
            *[f"-{name}={port}" for name, port in self.ports.items()],
            *["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024"],
            *["-volume.max=32", "-volume.minFreeSpace=100MiB", "-filer.localSocket=filer.sock"],
            *["-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock"],
            *["-s3.port.iceberg=0", "-s3.iam=false"],
        ]

    def is_ready(self):
        with suppress(OSError, BaseError):
            # To the filer, a bucket is a directory.
            with closing(http.client.HTTPConnection(HOST, self.ports["filer.port"], 5)) as filer:
                filer.request("POST", f"/buckets/{self.BUCKET}/")
                filer.getresponse().read()
            config = {name.lower(): value for name, value in self.environment.items()}
            options = {"allow_http": config.pop("aws_allow_http")}
            store = S3Store(
                self.BUCKET, config=config, client_options=options, retry_config={"max_retries": 0}
            )
            for _ in range(2):  # A new server's second write blocks for about 13 seconds.
                store.put("ready", b"?")
            store.delete("ready")
            return True
        return False
