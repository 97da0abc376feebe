from contextlib import closing

import pytest

from tests.common.mapreduce.kafka.harness import KafkaJobHarness
from tests.common.mapreduce.kafka.jobs import REAL_JOBS
from tests.support.kafka_broker import KafkaBroker
from timbrel.common.mapreduce.pool import PoolRunner


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """It forces lz4 on every topic that does not set a codec."""
    directory = tmp_path_factory.mktemp("broker")
    with KafkaBroker(directory, secure=True, properties={"compression.type": "lz4"}) as broker:
        yield broker


@pytest.fixture
def harness(broker, tmp_path, request):
    """Indirect parametrisation overrides its settings."""
    with closing(KafkaJobHarness(broker, tmp_path, **getattr(request, "param", {}))) as harness:
        yield harness


@pytest.fixture(scope="session")
def pool():
    with closing(PoolRunner(1)) as pool:
        yield pool


@pytest.fixture(scope="session")
def expected(pool):
    return [run_job(pool) for run_job in REAL_JOBS]
