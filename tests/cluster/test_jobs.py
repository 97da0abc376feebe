import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.client_pod import ClientPod
from tests.cluster.conftest import EXTRA_SONG_COUNT
from tests.support.servers import wait_until

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.timeout(1800),
    pytest.mark.usefixtures("trained_model"),
]


def get_recommendations(client_pod, music):
    by_id = client_pod.run_timbrel_json(
        "recommend", "--all", *(f"--id={song_id}" for song_id in music.ids)
    )
    by_audio = client_pod.run_timbrel_json("recommend", "--all", *music.query_paths)
    assert all(
        any(
            tag["source"] == "catalogue"
            for attribute in result["attributes"]
            for tag in attribute["tags"]
        )
        for result in by_id + by_audio
    )
    return [result | {"model": ""} for result in by_id + by_audio]


def test_jobs_match_local_results_while_mappers_are_scaled_and_killed(
    deployment, client_pod, music
):
    (catalog,), (first_mapper,) = deployment.list_pods("catalog"), deployment.list_pods("mapper")

    def get_analyse_task_count(mapper):
        return deployment.get_metric_sum(
            mapper, "timbrel_tasks_total", name="analyse", outcome="done"
        )

    initial_count = get_analyse_task_count(first_mapper)
    with ThreadPoolExecutor() as executor:
        add_future = executor.submit(client_pod.run_timbrel_json, "add", music.extra_manifest)
        wait_until(lambda: get_analyse_task_count(first_mapper) > initial_count, 600)
        with deployment.scale_temporarily(mapper=3):
            deployment.run_kubectl("delete", "pod", first_mapper, "--now")
            assert deployment.get_metric_sum(catalog, "timbrel_task_lag", role="mapper") > 0
            (report,) = add_future.result()
            assert (report["added"], report["failed"]) == (EXTRA_SONG_COUNT, 0)
            deployment.wait_for_rollout("mapper")
            mappers = deployment.list_pods("mapper")
            assert sum(get_analyse_task_count(mapper) > 0 for mapper in mappers) >= 2

            local_client = ClientPod(
                deployment, TIMBREL_SERVER="", TIMBREL_HOME="/tmp/local-home", TIMBREL_WORKERS=2
            )
            local_client.run_timbrel_json("add", music.initial_manifest)
            local_client.run_timbrel_json("add", music.extra_manifest)
            for preset in ("paper", "best"):
                client_pod.run_timbrel_json("train", "--preset", preset)
                local_client.run_timbrel_json("train", "--preset", preset)
                cluster_results = get_recommendations(client_pod, music)
                assert cluster_results == get_recommendations(local_client, music)
    (reducer,) = deployment.list_pods("reducer")
    assert deployment.get_metric_sum(reducer, "timbrel_tasks_total", outcome="done") > 0


def test_apply_preserves_replica_counts(deployment):
    with deployment.scale_temporarily(mapper=2, reducer=0):
        initial_pods = deployment.list_pods("mapper")
        deployment.apply_manifests()
        workers = deployment.run_kubectl("get", "deployments", "mapper", "reducer", "--output=json")
        assert [worker["spec"]["replicas"] for worker in json.loads(workers)["items"]] == [2, 0]
        assert deployment.list_pods("mapper") == initial_pods


def test_restore_recovers_catalog_after_volume_loss(deployment, client_pod, music):
    exec_arguments = ["exec", "--stdin", "deployment/catalog", "--", "timbrel"]
    songs, expected = client_pod.run_timbrel_json("songs"), get_recommendations(client_pod, music)
    backup = deployment.run_kubectl(*exec_arguments, "backup", "-")
    deployment.replace_catalog_volume()
    client_pod.wait_for_catalog()
    assert client_pod.run_timbrel_json("songs") == []
    assert get_recommendations(client_pod, music) == expected

    deployment.run_kubectl(*exec_arguments, "restore", "-", stdin=backup)
    assert client_pod.run_timbrel_json("songs") == songs
    assert get_recommendations(client_pod, music) == expected
