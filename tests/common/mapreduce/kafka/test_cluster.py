import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from kafka.admin import ConfigResource

from tests.common.mapreduce.kafka.harness import PARTITION_COUNT, KafkaJobHarness
from tests.common.mapreduce.kafka.jobs import run_poco
from tests.common.mapreduce.kafka.scripted_jobs import GATHER
from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.cluster import Cluster
from timbrel.common.mapreduce.kafka.worker import run_worker


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"kafka_password": "secret"}, "PROTOCOL"),
        ({"kafka_protocol": "SASL_SSL"}, "USERNAME"),
        ({"kafka_protocol": "SSL", "kafka_tls_ca": "missing.pem"}, "TLS_CA"),
    ],
)
def test_cluster_rejects_inconsistent_settings(settings, variable):
    with assert_raises_reason(Reason.BAD_SETTING, f"TIMBREL_KAFKA_{variable}"):
        Cluster(Settings(**{"kafka_brokers": "127.0.0.1:9092"} | settings))


@pytest.mark.kafka
def test_open_producer_creates_topics_with_the_configured_partitions_and_retention(harness):
    settings = replace(harness.settings, kafka_retention_hours=3, kafka_replication=1)
    with Cluster(settings).open_producer() as producer, harness.open_admin_client() as admin:
        for topic in map(harness.get_topic_name, ["mapper", "reducer", "shuffle"]):
            assert len(producer.partitions_for(topic)) == PARTITION_COUNT
            configs = admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
            assert configs["retention.ms"]["value"] == "10800000"
            assert configs["compression.type"]["value"] == "producer"
    with assert_raises_reason(Reason.BAD_SETTING, f"has {PARTITION_COUNT} partitions"):
        run_worker("mapper", replace(settings, kafka_partitions=2), threading.Event(), {})


@pytest.mark.kafka
def test_cluster_logs_no_secret_over_tls_and_sasl(broker, tmp_path, expected, caplog):
    caplog.set_level("DEBUG")
    with closing(KafkaJobHarness(broker, tmp_path, **broker.secure_settings)) as harness:
        workers = [harness.start_worker(role) for role in ("mapper", "reducer")]
        assert run_poco(harness.runner) == expected[1]
    for text in (
        caplog.text,
        repr(harness.settings),
        *(worker.log_path.read_text() for worker in workers),
    ):
        assert broker.PASSWORD not in text


@pytest.mark.kafka
def test_open_producer_logs_in_with_sasl_plain(broker):
    settings = Settings(**broker.secure_settings, kafka_sasl_mechanism="PLAIN")
    with Cluster(settings).open_producer() as producer:
        assert len(producer.partitions_for("timbrel.mapper")) == 24


@pytest.mark.kafka
@pytest.mark.parametrize("harness", [{"kafka_replication": 3}], indirect=True)
def test_run_and_worker_fail_with_too_few_brokers_for_the_replication_factor(harness):
    cause = "too few brokers for TIMBREL_KAFKA_REPLICATION.* only 1 broker"
    with assert_raises_reason(Reason.BAD_SETTING, cause):
        run_poco(harness.runner)
    with assert_raises_reason(Reason.BAD_SETTING, cause):
        run_worker("mapper", harness.settings, threading.Event(), {})


@pytest.mark.kafka
@pytest.mark.parametrize("codec", ["lz4", "snappy", "zstd"])
def test_run_works_on_existing_topics_that_force_a_codec(harness, codec):
    if codec == "lz4":
        pytest.importorskip("lz4", reason="lz4 has no build for Python 3.15")
    options = {"num_partitions": PARTITION_COUNT, "configs": {"compression.type": codec}}
    names = map(harness.get_topic_name, ["mapper", "reducer", "shuffle"])
    with harness.open_admin_client() as admin:
        admin.create_topics(dict.fromkeys(names, options), wait_for_metadata=True)
    harness.start_worker("mapper")
    harness.start_worker("reducer")
    # The value is 1.6 MB, and so fills several chunks.
    results = harness.runner.run(
        GATHER, {"width": np.array(200_000)}, [{"rows": np.array([[0, 7]])}]
    )
    assert dict(results)[0]["numbers"].tolist() == [7] * 200_000
