"""An address that is silent or refuses connections, and a login or certificate that is rejected."""

import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from kafka.errors import KafkaConnectionError

from tests.common.mapreduce.kafka.harness import TIMEOUT_SECONDS, KafkaJobHarness
from tests.common.mapreduce.kafka.jobs import run_poco
from tests.support.errors import assert_raises_reason
from tests.support.kafka_broker import KafkaBroker
from tests.support.servers import HOST, wait_until
from timbrel.common.core.errors import Reason
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.cluster import Cluster
from timbrel.common.mapreduce.kafka.worker import run_worker

pytestmark = pytest.mark.kafka


@pytest.fixture
def three_brokers(tmp_path):
    properties = {"min.insync.replicas": 2}
    first = KafkaBroker(tmp_path, properties=properties)
    brokers = [first] + [
        KafkaBroker(
            tmp_path,
            node_id=node_id,
            controller_address=first.controller_address,
            properties=properties,
        )
        for node_id in (2, 3)
    ]
    with ExitStack() as stack:
        with ThreadPoolExecutor() as executor:
            list(executor.map(stack.enter_context, brokers))
        with first.open_admin_client() as admin:  # Node 3 coordinates both consumer groups.
            admin.create_topics({"__consumer_offsets": {"assignments": {0: [3, 1, 2]}}})
        yield brokers


def test_run_finishes_within_30_s_of_one_of_three_brokers_going_silent(
    three_brokers, tmp_path, expected
):
    settings = {
        "kafka_brokers": ",".join(broker.address for broker in reversed(three_brokers)),
        "kafka_replication": 3,
        "kafka_session_seconds": 3,
    }
    with closing(KafkaJobHarness(three_brokers[0], tmp_path, **settings)) as harness:
        mapper = harness.start_worker("mapper", block_after=9)
        idle_reducer = harness.start_worker("reducer")
        future = harness.executor.submit(run_poco, harness.runner)
        wait_until(lambda: mapper.count_outcome("done") == 9 and harness.count_members("reducer"))
        three_brokers[2].process.send_signal(signal.SIGSTOP)
        start_time = time.monotonic()
        harness.unblock_workers()
        assert future.result(TIMEOUT_SECONDS) == expected[1]
        assert time.monotonic() - start_time < 30
        assert mapper.poll() is idle_reducer.poll() is None


def test_open_producer_skips_an_address_whose_tls_handshake_hangs(broker):
    with socket.create_server((HOST, 0)) as listener:
        addresses = f"{HOST}:{listener.getsockname()[1]},{broker.secure_settings['kafka_brokers']}"
        cluster = Cluster(Settings(**broker.secure_settings | {"kafka_brokers": addresses}))
        with cluster.open_producer() as producer:
            assert producer.config["bootstrap_servers"] == broker.secure_settings["kafka_brokers"]


def test_open_producer_names_each_unreachable_address():
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind((HOST, 0))
        address = f"{HOST}:{unlistening_socket.getsockname()[1]}"
        with (
            pytest.raises(KafkaConnectionError, match=f"{address}: .*ECONNREFUSED"),
            Cluster(Settings(kafka_brokers=address)).open_producer(),
        ):
            pass


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kafka_password": "wrong"}, "rejected the SCRAM-SHA-512 login of 'timbrel'"),
        ({"kafka_password": "wrong", "kafka_sasl_mechanism": "PLAIN"}, "rejected the PLAIN login"),
        ({"kafka_sasl_mechanism": "SCRAM-SHA-256"}, "SCRAM-SHA-256 login.*_SASL_MECHANISM"),
        ({"kafka_tls_ca": ""}, r"certificate is not trusted \(self-signed"),
    ],
)
def test_run_and_worker_fail_with_a_rejected_login_or_certificate(broker, tmp_path, fault, cause):
    with closing(KafkaJobHarness(broker, tmp_path, **broker.secure_settings | fault)) as harness:
        initial_threads = set(threading.enumerate())
        with assert_raises_reason(Reason.BAD_SETTING, cause):
            run_worker("mapper", harness.settings, threading.Event(), {})
        assert set(threading.enumerate()) <= initial_threads
        with assert_raises_reason(Reason.BAD_SETTING, cause):
            run_poco(harness.runner)
