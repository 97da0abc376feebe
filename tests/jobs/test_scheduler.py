import logging

import pytest

from tests.support.catalogues import write_manifest
from tests.support.errors import assert_raises_reason
from tests.support.servers import wait_until
from timbrel import Reason
from timbrel.jobs import context


@pytest.fixture
def wait_for_events(caplog):
    caplog.set_level(logging.INFO, "timbrel.jobs.scheduler")

    def list_records():
        return [record for record in caplog.records if record.name == "timbrel.jobs.scheduler"]

    return lambda: wait_until(lambda: len(list_records()) == 2 and list_records())


def test_scheduler_logs_a_successful_job_and_completes_its_progress(
    client, tmp_path, monkeypatch, wait_for_events
):
    monkeypatch.setattr(context, "PROGRESS_INTERVAL_SECONDS", float("inf"))
    client.add(write_manifest(tmp_path, [{"id": name, "genre": "Jazz"} for name in "abc"]))
    (job,) = client.jobs()
    assert (job.done, job.total) == (3, 3)
    assert [(record.fields["job_id"], record.fields["event"]) for record in wait_for_events()] == [
        (job.id, "started"),
        (job.id, "succeeded"),
    ]


def test_scheduler_logs_a_failed_job_with_its_cause(client, wait_for_events):
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA):
        client.train("paper")
    (job,) = client.jobs()
    _, record = wait_for_events()
    assert (record.levelname, record.fields["reason"]) == ("WARNING", "NOT_ENOUGH_DATA")
    assert record.getMessage() == f"Job {job.id} (train) failed: {job.error.message}"
