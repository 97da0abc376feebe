"""A coordinator in this process and workers in others, on topics with a unique prefix."""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.common.mapreduce.kafka.forked_process import TIMEOUT_SECONDS, ForkedProcess
from tests.common.mapreduce.kafka.jobs import REAL_JOBS
from tests.support.kafka_runner import AnonymousKafkaRunner
from timbrel.common.core.progress import ignore_progress
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.runner import KafkaRunnerFactory
from timbrel.common.storage.blobs import open_blob_store

PARTITION_COUNT = 4


class KafkaJobHarness:
    def __init__(self, broker, directory, **settings):
        self.directory = directory
        self._broker = broker
        self._settings = {
            "kafka_brokers": broker.address,
            "kafka_prefix": uuid.uuid4().hex,
            "kafka_partitions": PARTITION_COUNT,
            "kafka_session_seconds": 1,
            "blobs": str(directory / "blobs"),
        } | settings
        self.settings = Settings(**self._settings)
        self.blobs = open_blob_store(self.settings.blob_address)
        self.runner_factory = KafkaRunnerFactory(self.settings, self.blobs)
        self.runner = AnonymousKafkaRunner(self.runner_factory)
        self.executor = ThreadPoolExecutor(4)
        self.processes = []

    def start_module(self, name, *arguments):
        """Run the module `name` of this package in a new process."""
        environment = os.environ | {
            f"TIMBREL_{setting.upper()}": str(value) for setting, value in self._settings.items()
        }
        log_path = self.directory / f"process{len(self.processes)}.log"
        self.processes.append(
            ForkedProcess(f"{__package__}.{name}", arguments, environment, log_path)
        )
        return self.processes[-1]

    def start_worker(self, role, **faults):
        return self.start_module("faulty_worker", role, self.directory, json.dumps(faults))

    def unblock_workers(self):
        """Resume the workers that were started with `block_after`."""
        (self.directory / "unblock").touch()

    def submit_job(self, job, splits, progress=ignore_progress):
        return self.executor.submit(lambda: list(self.runner.run(job, {}, splits, progress)))

    def run_job(self, job, splits):
        return self.submit_job(job, splits).result(TIMEOUT_SECONDS)

    def submit_real_jobs(self):
        return [self.executor.submit(run_job, self.runner) for run_job in REAL_JOBS]

    def open_admin_client(self):
        return self._broker.open_admin_client()

    def get_topic_name(self, name):
        return f"{self.settings.kafka_prefix}.{name}"

    def count_members(self, role):
        """Return the size of the consumer group, or None during a rebalance."""
        with self.open_admin_client() as admin:
            group = admin.describe_groups([self.get_topic_name(role)])[self.get_topic_name(role)]
        return len(group["members"]) if group["group_state"] in ("Stable", "Empty") else None

    def close(self):
        self.runner_factory.close()
        for process in self.processes:
            process.kill()
            process.wait()
            print(process.args, process.log_path.read_text()[-6000:])
        self.executor.shutdown()


def wait_for_results(futures):
    return [future.result(TIMEOUT_SECONDS) for future in futures]


def get_other_role(role):
    return "reducer" if role == "mapper" else "mapper"
