import json
import os
import subprocess

import pytest
import yaml
from filelock import FileLock

from tests.support.servers import ROOT, TOOLS

COMPONENTS = sorted(path.name for path in (ROOT / "k8s/components").iterdir())


@pytest.fixture(scope="session")
def run_tool():
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "k8s.lock"):
        subprocess.run([ROOT / "scripts/fetch-k8s-tools"], check=True)
    environment = os.environ | {"PATH": f"{TOOLS / 'k8s/bin'}{os.pathsep}{os.environ['PATH']}"}

    def run_command(*command):
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run_command


@pytest.fixture(
    scope="session",
    params=[
        (overlay, components)
        for overlay in ("trial", "production")
        for components in ([], COMPONENTS)
    ],
    ids=lambda parameter: "+".join([parameter[0], *parameter[1]]),
)
def manifests(request, run_tool, tmp_path_factory):
    """The objects of each overlay, alone and with every component."""
    overlay, components = request.param
    directory = tmp_path_factory.mktemp("overlay")
    k8s_path = os.path.relpath(ROOT / "k8s", directory)
    kustomization = {
        "namespace": "timbrel",
        "resources": [f"{k8s_path}/overlays/{overlay}"],
        "components": [f"{k8s_path}/components/{name}" for name in components],
    }
    (directory / "kustomization.yaml").write_text(json.dumps(kustomization))
    return list(yaml.safe_load_all(run_tool("kustomize", "build", directory)))
