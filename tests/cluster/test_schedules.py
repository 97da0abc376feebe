"""The backups and training components, each run once from its CronJob."""

import json

import pytest

from tests.support.servers import wait_until

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.timeout(1800),
    pytest.mark.usefixtures("trained_model"),
]


def run_cron_job(deployment, name):
    job = f"job/{name}-test"

    def get_status():
        return json.loads(deployment.run_kubectl("get", job, "--output=json"))["status"]

    deployment.run_kubectl("create", "job", f"{name}-test", f"--from=cronjob/{name}")
    try:
        wait_until(lambda: {"succeeded", "failed"} & set(get_status()), 600)
        assert "succeeded" in get_status(), deployment.run_kubectl("logs", job).decode()
    finally:
        deployment.run_kubectl("delete", job)


def test_training_cron_job_makes_a_new_model_current(deployment, client_pod):
    old_models = client_pod.run_timbrel_json("models")
    deployment.apply_manifests("training")
    run_cron_job(deployment, "train")
    new_model, *other_models = client_pod.run_timbrel_json("models")
    assert new_model["current"]
    assert len(other_models) == len(old_models)


def test_backup_cron_job_stores_a_backup_that_outlives_the_volume(deployment, client_pod):
    songs = client_pod.run_timbrel_json("songs")
    deployment.apply_manifests("backups")
    run_cron_job(deployment, "backup")
    backups = client_pod.run_timbrel_json("backups")

    deployment.replace_catalog_volume()
    client_pod.wait_for_catalog()
    assert client_pod.run_timbrel_json("songs") == []
    assert client_pod.run_timbrel_json("backups") == backups
    (catalog,) = deployment.list_pods("catalog")
    backup_time = deployment.get_metric_sum(catalog, "timbrel_backup_created_seconds")
    assert backup_time == int(backups[0]["created"])

    deployment.run_kubectl("exec", catalog, "--", "timbrel", "backups", "restore")
    assert client_pod.run_timbrel_json("songs") == songs
