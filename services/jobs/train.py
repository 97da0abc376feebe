"""The `train` job: build a model from the catalogue, and make it current."""

from threadpoolctl import threadpool_limits

from timbrel.catalog.db import models, state
from timbrel.catalog.store import CatalogStore
from timbrel.common.api.requests import validate_train_request
from timbrel.common.core.settings import Settings
from timbrel.jobs.context import JobContext, JobResult
from timbrel.jobs.dataset import load_dataset
from timbrel.jobs.search_checkpoint import add_search_checkpoint
from timbrel.model.manifest import Model
from timbrel.training.build import build_model
from timbrel.v1.catalog_pb2 import TrainRequest


def train_model(store: CatalogStore, context: JobContext, settings: Settings) -> JobResult:
    """Return a summary of the new model, whose version is the job's id."""
    version = context.job_id
    # A resumed job must not overwrite a model that it has registered, which may be in use.
    with store.database.read() as db:
        is_registered = models.has_model(db, version)
    if not is_registered:
        request = TrainRequest.FromString(next(context.iterate_inputs()))
        preset, index_type = validate_train_request(request)
        dataset = load_dataset(store, context, settings, preset, request.feature_id)
        runner, report_progress = context.runner, context.report_progress
        # With one BLAS thread, the model is identical in a caller's process and on a server.
        with threadpool_limits(1):
            writer = build_model(
                dataset, preset, index_type, store.blobs, version, runner, report_progress
            )
            del dataset
            add_search_checkpoint(store, writer, version)
    manifest = Model(store.blobs, version).manifest
    with store.write_and_publish() as db:
        context.raise_if_cancelled(db)
        if not is_registered:
            models.insert_model(db, manifest)
            state.set_current_model(db, version)
    return {
        "version": manifest.version,
        "preset": manifest.preset,
        "feature_id": manifest.feature_id,
        "songs": manifest.songs,
        "tags": manifest.tags,
        "settings": manifest.settings,
    }
