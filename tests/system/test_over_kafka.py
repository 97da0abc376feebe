"""From audio to a served model through a real broker and a real S3 server."""

import csv

import pytest

from tests.support.catalogues import SHARED_DATA, make_settings, write_manifest
from tests.support.errors import assert_raises_reason
from tests.support.kafka_broker import KafkaBroker
from tests.support.processes import (
    ServiceProcesses,
    make_environment,
    run_timbrel,
    run_timbrel_json,
)
from tests.support.servers import S3Server, wait_until
from timbrel import Client, Reason
from timbrel.common.storage.blobs import open_blob_store
from timbrel.v1.catalog_pb2 import TrainRequest

pytestmark = [pytest.mark.kafka, pytest.mark.s3]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("over-kafka")
    with KafkaBroker(directory) as broker, S3Server(directory) as s3:
        settings = {
            "kafka_brokers": broker.address,
            "kafka_partitions": 4,
            "blobs": f"{s3.address}/state",
        }
        with ServiceProcesses(
            directory,
            extra_environment=s3.environment,
            audio_roots=f"{s3.address}/music",
            **settings,
        ) as processes:
            processes.s3 = s3
            processes.start("mapper")
            processes.start("mapper", "second mapper")
            processes.start("reducer")
            yield processes


@pytest.fixture(scope="module")
def songs(music):
    """Every 25th song of panda4q where it is present, or else synthetic music."""
    manifest = SHARED_DATA / "panda4q/songs.csv"
    manifest, step = (manifest, 25) if manifest.exists() else (music, 1)
    with manifest.open(encoding="utf-8") as file:
        return [row | {"path": manifest.parent / row["path"]} for row in csv.DictReader(file)][
            ::step
        ]


def test_kafka_recommendations_equal_local_recommendations(
    deployment, songs, tmp_path, monkeypatch
):
    for name, value in deployment.s3.environment.items():
        monkeypatch.setenv(name, value)
    query_song, first_song, *other_songs = songs
    open_blob_store(f"{deployment.s3.address}/music").put("first song", first_song["path"])
    s3_song = first_song | {"path": f"{deployment.s3.address}/music/first song"}
    missing_song = {"id": "absent", "path": f"{deployment.s3.address}/music/absent"}
    remote_env = make_environment(server=deployment.address)

    (report,) = run_timbrel_json(
        "add",
        write_manifest(tmp_path, [s3_song, missing_song, *other_songs]),
        env=remote_env,
        status=1,
    )
    assert (report["added"], report["failed"]) == (len(other_songs) + 1, 1)
    assert (
        run_timbrel_json("jobs", "failures", env=remote_env)[0]["error"]["reason"]
        == "AUDIO_UNREADABLE"
    )

    with (
        Client(settings=make_settings(tmp_path)) as local_client,
        Client(deployment.address) as client,
    ):
        local_client.add(write_manifest(tmp_path, [first_song, *other_songs]))
        for preset in ("paper", "best"):
            local_client.train(preset)
            version = client.train(preset)["version"]
            wait_until(
                lambda version=version: client.recommend(query_song["path"]).model == version
            )
            for recommend_with in (
                lambda target: target.recommend(query_song["path"], all=True),
                lambda target: target.recommend_by_id(first_song["id"]),
            ):
                assert recommend_with(client).attributes == recommend_with(local_client).attributes


def test_train_job_survives_disconnect_and_catalog_restart_and_can_be_cancelled(
    deployment, songs, tmp_path
):
    remote_env = make_environment(server=deployment.address)
    run_timbrel("add", write_manifest(tmp_path, songs[1:]), env=remote_env)
    deployment.processes["reducer"].terminate()
    assert deployment.processes["reducer"].wait() == 0
    with Client(deployment.address) as client:
        train = client.services.catalog.train
        resumed_id, cancelled_id = (
            train(TrainRequest(preset="paper", request_id=name)).id for name in "ab"
        )
        wait_until(lambda: [job.stage for job in client.jobs()][:2] == ["pmcd: reduce"] * 2)
        with assert_raises_reason(Reason.JOB_RUNNING):
            client.prune_models(keep=0)
    assert "cancelled" in run_timbrel("jobs", "cancel", cancelled_id, env=remote_env).stdout

    deployment.kill("catalog")
    deployment.start("catalog")
    deployment.start("reducer")
    assert resumed_id in run_timbrel("jobs", "follow", resumed_id, env=remote_env).stdout
    with Client(deployment.address) as client:
        retry = TrainRequest(preset="paper", request_id="a")
        assert client.services.catalog.train(retry).id == resumed_id
        assert [model.version for model in client.models() if model.current] == [resumed_id]
        assert cancelled_id not in [model.version for model in client.models()]
