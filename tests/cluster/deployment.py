"""The trial overlay in a temporary namespace, managed with kubectl."""

import json
import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import ROOT, wait_until

ONLINE_ROLES = ("recommend", "feature", "concept", "index", "cooccur", "groups")
SERVER_ROLES = (*ONLINE_ROLES, "catalog")
ROLES = (*SERVER_ROLES, "mapper", "reducer")
IMAGE_VARIABLES = {
    "timbrel": "TEST_IMAGE",
    "apache/kafka": "TEST_KAFKA_IMAGE",
    "chrislusf/seaweedfs": "TEST_STORAGE_IMAGE",
}
# The components are added here, after the trial overlay has set its own images' tags.
DEFAULT_IMAGES = {"timbrel": "timbrel:dev"}
SECRET_KEYS = ("read-token", "admin-token", "service-token", "s3-access-key", "s3-secret-key")


class TrialDeployment:
    def __init__(self, kubeconfig, directory):
        self.namespace = f"timbrel-test-{secrets.token_hex(3)}"
        self.secrets = {key: secrets.token_hex(16) for key in SECRET_KEYS}
        self.command = ["kubectl", "--kubeconfig", kubeconfig, "--namespace", self.namespace]
        self._directory = directory

    def run_kubectl(self, *arguments, stdin=b""):
        result = subprocess.run([*self.command, *arguments], input=stdin, capture_output=True)
        assert result.returncode == 0, (result.stdout + result.stderr).decode()[-4000:]
        return result.stdout

    def create_secret(self, name, values):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.run_kubectl(
            "create", "-f-", stdin=json.dumps(secret | {"stringData": values}).encode()
        )

    def apply_manifests(self, *components):
        def get_relative_path(path):
            return os.path.relpath(ROOT / path, self._directory)

        images = []
        for name, variable in IMAGE_VARIABLES.items():
            if image := os.environ.get(variable, DEFAULT_IMAGES.get(name)):
                new_name, _, tag = image.rpartition(":")
                images.append({"name": name, "newName": new_name, "newTag": tag})
        kustomization = {
            "namespace": self.namespace,
            "resources": [
                get_relative_path("k8s/overlays/trial"),
                get_relative_path("tests/cluster/client"),
            ],
            "components": [get_relative_path(f"k8s/components/{name}") for name in components],
            "images": images,
        }
        Path(self._directory, "kustomization.yaml").write_text(json.dumps(kustomization))
        self.run_kubectl("apply", "-k", self._directory)

    def wait_for_rollout(self, *roles):
        for role in roles:
            self.run_kubectl("rollout", "status", get_workload_name(role), "--timeout=10m")

    def wait_for_terminations(self):
        wait_until(lambda: all(map(_is_active, self._get_pod_objects())), 300)

    def scale_role(self, role, replicas):
        self.run_kubectl("scale", get_workload_name(role), f"--replicas={replicas}")
        self.wait_for_rollout(role)

    @contextmanager
    def scale_temporarily(self, **replicas):
        try:
            for role, count in replicas.items():
                self.scale_role(role, count)
            yield
        finally:
            for role in replicas:
                self.scale_role(role, 1)
            self.wait_for_terminations()

    def replace_catalog_volume(self):
        with self.scale_temporarily(catalog=0):
            self.run_kubectl("delete", "pvc/catalog")
            self.apply_manifests()

    def list_pods(self, role):
        """Return the names of the pods that are not terminating, oldest first."""
        pods = self._get_pod_objects(
            f"--selector=app={role}", "--sort-by=.metadata.creationTimestamp"
        )
        return [pod["metadata"]["name"] for pod in pods if _is_active(pod)]

    def get_restart_counts(self):
        return {
            pod["metadata"]["name"]: status["restartCount"]
            for pod in self._get_pod_objects()
            for status in pod["status"].get("containerStatuses", [])
        }

    def _get_pod_objects(self, *options):
        return json.loads(self.run_kubectl("get", "pods", "--output=json", *options))["items"]

    @contextmanager
    def forward_port(self, pod, port):
        """Yield a loopback address that is forwarded to `port` of `pod`."""
        command = [*self.command, "port-forward", "--address=127.0.0.1", pod, f":{port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield re.search(r"127\.0\.0\.1:\d+", process.stdout.readline())[0]
            finally:
                process.terminate()

    def scrape_samples(self, pod):
        with (
            self.forward_port(pod, 9090) as address,
            build_opener(ProxyHandler({})).open(
                f"http://{address}/metrics", timeout=30
            ) as response,
        ):
            families = text_string_to_metric_families(response.read().decode())
        return [sample for family in families for sample in family.samples]

    def get_metric_sum(self, pod, name, /, **labels):
        samples = (sample for sample in self.scrape_samples(pod) if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def measure_memory_mib(self, role, field):
        """Sum `field`, VmRSS or its peak VmHWM, over the processes in the role's pod."""
        script = f"grep -hs {field} /proc/[0-9]*/status --exclude=/proc/$$/status; true"
        output = self.run_kubectl("exec", self.list_pods(role)[0], "--", "sh", "-c", script)
        return sum(map(int, re.findall(rb"(\d+) kB", output))) // 1024


def get_workload_name(role):
    return f"statefulset/{role}" if role in ("kafka", "storage") else f"deployment/{role}"


def _is_active(pod):
    return "deletionTimestamp" not in pod["metadata"]
