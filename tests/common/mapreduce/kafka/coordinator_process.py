"""Coordinate the real jobs as "job 1" until this process is killed."""

import threading

from tests.common.mapreduce.kafka.jobs import REAL_JOBS
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.runner import KafkaRunnerFactory
from timbrel.common.storage.blobs import open_blob_store

settings = Settings.read_environment()
factory = KafkaRunnerFactory(settings, open_blob_store(settings.blob_address))
runner = factory.create_runner("job 1")
for run_job in REAL_JOBS:
    threading.Thread(target=run_job, args=(runner,)).start()
threading.Event().wait()
