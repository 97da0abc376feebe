"""A Kafka runner for the tests and benchmarks, which have no catalog job."""

import uuid

from timbrel.common.core.progress import ignore_progress


class AnonymousKafkaRunner:
    """Gives each run a new job id, and discards its blobs afterwards."""

    def __init__(self, factory):
        self._factory = factory

    def run(self, job, context, splits, progress=ignore_progress):
        runner = self._factory.create_runner(uuid.uuid4().hex)
        try:
            yield from runner.run(job, context, splits, progress)
        finally:
            runner.discard_runs()
