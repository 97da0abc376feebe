"""The handler of each kind of job. Each imports its module lazily: most commands run no job."""

from timbrel.catalog.db.jobs import JobKind
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.runner_factory import RunnerFactory
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.jobs.context import JobContext, JobResult
from timbrel.jobs.scheduler import JobHandler, JobScheduler


def create_scheduler(
    store: CatalogStore, settings: Settings, allowlist: AudioAllowlist, *, is_durable: bool
) -> JobScheduler:
    def handle_add(context: JobContext) -> JobResult:
        from timbrel.jobs.ingest import IngestJob

        return IngestJob(store, context, settings, allowlist).add_songs()

    def handle_train(context: JobContext) -> JobResult:
        from timbrel.jobs.train import train_model

        return train_model(store, context, settings)

    def handle_evaluate(context: JobContext) -> JobResult:
        from timbrel.jobs.evaluate import evaluate_catalogue

        return evaluate_catalogue(store, context, settings)

    def handle_groups(context: JobContext) -> JobResult:
        from timbrel.jobs.build_groups import build_groups

        return build_groups(store, context, settings.workers)

    def handle_backup(context: JobContext) -> JobResult:
        from timbrel.catalog.stored_backups import store_backup
        from timbrel.v1.backup_pb2 import CreateBackupRequest

        request = CreateBackupRequest.FromString(next(context.iterate_inputs()))
        return store_backup(store, request.keep, context.report_progress)

    handlers: dict[JobKind, JobHandler] = {
        JobKind.ADD: handle_add,
        JobKind.TRAIN: handle_train,
        JobKind.EVALUATE: handle_evaluate,
        JobKind.GROUPS: handle_groups,
        JobKind.BACKUP: handle_backup,
    }
    runner_factory = RunnerFactory(settings, store.blobs)
    return JobScheduler(store, handlers, runner_factory, is_durable=is_durable)
