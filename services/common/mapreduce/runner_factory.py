"""Choose the runner: Kafka if brokers are configured, and a local process pool otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager

from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.job import Runner
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.common.storage.blobs import BlobStore


class RunnerFactory:
    def __init__(self, settings: Settings, blobs: BlobStore) -> None:
        self._pool_runner = PoolRunner(settings.workers)
        self._kafka_factory = None
        if settings.kafka_brokers:
            from timbrel.common.mapreduce.kafka.runner import KafkaRunnerFactory

            self._kafka_factory = KafkaRunnerFactory(settings, blobs)

    @contextmanager
    def open_runner(self, job_id: str) -> Iterator[Runner]:
        """Yield a runner. After an exception, Kafka's finished tasks remain for resumption."""
        if self._kafka_factory is None:
            yield self._pool_runner
        else:
            runner = self._kafka_factory.create_runner(job_id)
            yield runner
            runner.discard_runs()

    def close(self) -> None:
        self._pool_runner.close()
        if self._kafka_factory:
            self._kafka_factory.close()
