"""The `evaluate` job: measure recommendation quality on the catalogue's held-out songs."""

from threadpoolctl import threadpool_limits

from timbrel.catalog.store import CatalogStore
from timbrel.common.core.options import Preset, parse_option
from timbrel.common.core.settings import Settings
from timbrel.evaluation.report import evaluate_dataset
from timbrel.jobs.context import JobContext, JobResult
from timbrel.jobs.dataset import load_dataset
from timbrel.v1.catalog_pb2 import TrainRequest


def evaluate_catalogue(store: CatalogStore, context: JobContext, settings: Settings) -> JobResult:
    request = TrainRequest.FromString(next(context.iterate_inputs()))
    preset = parse_option("preset", request.preset, Preset.BEST)
    # The features of `best` include those of every other preset.
    dataset = load_dataset(store, context, settings, Preset.BEST, request.feature_id)
    # With one BLAS thread, the report is identical in a caller's process and on a server.
    with threadpool_limits(1):
        return evaluate_dataset(dataset, preset, context.runner, context.report_progress)
