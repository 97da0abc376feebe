"""One deployment for all the tests. docs/testing.md says how to run them."""

import csv
import os
import shutil
from dataclasses import dataclass

import pytest

from tests.cluster.client_pod import ClientPod
from tests.cluster.deployment import ROLES, TrialDeployment
from tests.support.servers import ROOT
from timbrel.audio.synthetic import write_catalogue

INITIAL_SONG_COUNT, EXTRA_SONG_COUNT, QUERY_SONG_COUNT = 64, 224, 8


@dataclass(frozen=True)
class MusicFiles:
    """Paths in the client's pod. `ids` are those of the initial manifest."""

    ids: list[str]
    query_paths: list[str]
    initial_manifest: str = "initial.csv"
    extra_manifest: str = "extra.csv"


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    if not (kubeconfig := os.environ.get("KUBECONFIG")):
        pytest.fail("Set KUBECONFIG to a cluster for tests. The default one is never used.")
    deployment = TrialDeployment(kubeconfig, tmp_path_factory.mktemp("overlay"))
    deployment.run_kubectl("create", "namespace", deployment.namespace)
    try:
        deployment.create_secret("timbrel", deployment.secrets)
        deployment.apply_manifests()
        deployment.wait_for_rollout("storage", "kafka", *ROLES)
        deployment.run_kubectl("wait", "--for=condition=Ready", "pod/client", "--timeout=5m")
        yield deployment
    finally:
        deployment.run_kubectl("delete", "namespace", deployment.namespace, "--wait=false")


@pytest.fixture(scope="session")
def client_pod(deployment):
    ghz = os.environ.get("TEST_GHZ") or shutil.which("ghz")
    assert ghz, "Put ghz on PATH, or set TEST_GHZ to a build of it for the cluster's nodes."
    client_pod = ClientPod(deployment)
    client_pod.upload_files({"ghz": ghz, "loadtest": ROOT / "loadtest"})
    return client_pod


@pytest.fixture(scope="session")
def music(client_pod, request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("music")
    song_count = INITIAL_SONG_COUNT + EXTRA_SONG_COUNT + QUERY_SONG_COUNT
    try:
        manifest = request.getfixturevalue("shared_data") / "panda4q/songs.csv"
    except pytest.skip.Exception:
        manifest = write_catalogue(directory, song_count // 4)
    with manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:song_count]
    files = {row["path"]: manifest.parent / row["path"] for row in rows}
    initial_rows, query_rows = rows[:INITIAL_SONG_COUNT], rows[-QUERY_SONG_COUNT:]
    extra_rows = rows[INITIAL_SONG_COUNT:-QUERY_SONG_COUNT]
    for name, manifest_rows in (
        (MusicFiles.initial_manifest, initial_rows),
        (MusicFiles.extra_manifest, extra_rows),
    ):
        files[name] = directory / name
        with files[name].open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(manifest_rows)
    client_pod.upload_files(files)
    return MusicFiles([row["id"] for row in initial_rows], [row["path"] for row in query_rows])


@pytest.fixture(scope="session")
def trained_model(client_pod, music):
    client_pod.run_timbrel_json("add", music.initial_manifest)
    client_pod.run_timbrel_json("train")
