import time
from contextlib import contextmanager

import pytest

from tests.cluster.deployment import ONLINE_ROLES, get_workload_name
from tests.support.servers import wait_until

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.timeout(1800),
    pytest.mark.usefixtures("trained_model"),
]

REQUEST_PATH_ROLES = ("recommend", "feature", "concept", "index", "cooccur")


@contextmanager
def assert_no_failed_calls(client_pod, music):
    """ghz has no retry policy, so every gateway failure is counted."""
    with (
        client_pod.generate_load("--by=id", "--rps=10") as id_summary,
        client_pod.generate_load("--by=audio", "--rps=1", *music.query_paths) as audio_summary,
    ):
        yield
    assert set(id_summary["statuses"]) == set(audio_summary["statuses"]) == {"OK"}


def wait_for_calls(deployment, pod):
    def get_call_count():
        return deployment.get_metric_sum(pod, "timbrel_calls_total", reason="OK")

    initial_count = get_call_count()
    wait_until(lambda: get_call_count() >= initial_count + 5)


def test_rolling_restart_of_each_online_service_fails_no_call(deployment, client_pod, music):
    old_pods = set(deployment.get_restart_counts())
    with assert_no_failed_calls(client_pod, music):
        for role in ONLINE_ROLES:
            deployment.run_kubectl("rollout", "restart", get_workload_name(role))
            deployment.wait_for_rollout(role)
        deployment.wait_for_terminations()
        for role in REQUEST_PATH_ROLES:
            (pod,) = deployment.list_pods(role)
            assert pod not in old_pods
            wait_for_calls(deployment, pod)


def test_switch_model_fails_no_call(deployment, client_pod, music):
    versions = [
        client_pod.run_timbrel_json("train", "--preset", preset)[0]["version"]
        for preset in ("best", "paper")
    ]
    (gateway,) = deployment.list_pods("recommend")
    with assert_no_failed_calls(client_pod, music):
        for version in (*versions, versions[0]):
            client_pod.run_command("timbrel", "models", "switch", version)
            wait_until(
                lambda version=version: (
                    client_pod.run_timbrel_json("recommend", "--id", music.ids[0])[0]["model"]
                    == version
                )
            )
            assert deployment.get_metric_sum(
                gateway, "timbrel_model_created_seconds", version=version
            )
            wait_for_calls(deployment, deployment.list_pods("feature")[0])


def test_new_replicas_receive_calls(deployment, client_pod, music):
    with (
        assert_no_failed_calls(client_pod, music),
        deployment.scale_temporarily(**dict.fromkeys(REQUEST_PATH_ROLES, 2)),
    ):
        for role in REQUEST_PATH_ROLES:
            for pod in deployment.list_pods(role):
                wait_for_calls(deployment, pod)


def test_recommend_recovers_within_10_seconds_after_index_had_no_pod(deployment, client_pod, music):
    arguments = "recommend", "--id", music.ids[0]
    expected = client_pod.run_timbrel_json(*arguments)
    (gateway,) = deployment.list_pods("recommend")

    def get_success_count():
        labels = {"method": "RecommendService/Recommend", "reason": "OK"}
        return deployment.get_metric_sum(gateway, "timbrel_calls_total", **labels)

    with client_pod.generate_load("--by=id", "--rps=5"):
        try:
            deployment.scale_role("index", 0)
            deployment.wait_for_terminations()
            # With the preStop delay, the name has then been unresolvable for over a minute.
            time.sleep(30)
            assert deployment.get_metric_sum(
                gateway, "timbrel_dependency_failures_total", dependency="index"
            )
            success_count = get_success_count()
        finally:
            deployment.scale_role("index", 1)
        wait_until(lambda: get_success_count() > success_count, 10)
    assert client_pod.run_timbrel_json(*arguments) == expected
    assert b"The dependency index failed" in deployment.run_kubectl("logs", gateway)


def test_recommend_succeeds_with_catalog_and_kafka_down(deployment, client_pod, music):
    arguments = "recommend", "--id", music.ids[0], music.query_paths[0]
    expected = client_pod.run_timbrel_json(*arguments)
    with deployment.scale_temporarily(catalog=0, kafka=0):
        deployment.wait_for_terminations()
        with pytest.raises(AssertionError, match="UNAVAILABLE"):
            client_pod.run_timbrel_json("songs")
        assert client_pod.run_timbrel_json(*arguments) == expected

        deployment.run_kubectl("delete", "pods", "--selector=tier=online")
        deployment.wait_for_rollout(*ONLINE_ROLES)
        assert client_pod.run_timbrel_json(*arguments) == expected
    client_pod.wait_for_catalog()
    assert client_pod.run_timbrel_json("train")
