"""Switch the current model, and prune models and unreferenced blobs."""

from collections.abc import Callable

from timbrel.catalog.artifacts import list_artifacts
from timbrel.catalog.db import models, songs, state
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage import keys
from timbrel.common.storage.change_log import list_change_keys
from timbrel.model.manifest import Model
from timbrel.v1 import catalog_pb2 as pb


def switch_model(store: CatalogStore, version: str) -> pb.Model:
    Model(store.blobs, version).verify_checksums()
    with store.write_and_publish() as db:
        state.set_current_model(db, version)
        return models.require_model(db, version)


def prune_models(
    store: CatalogStore, keep_count: int, has_running_jobs: Callable[[], bool]
) -> list[pb.Model]:
    """Delete and return the models other than the current one and the newest `keep_count`.

    Also delete every blob that is no longer referenced.
    """
    blobs = store.blobs
    # Listed before the check, so that the blobs of a job that starts later are not deleted.
    stored_prefixes = {
        keys.get_owner_prefix(key)
        for prefix in (keys.MODELS, keys.GROUPS, keys.UPLOADS, keys.JOBS)
        for key in blobs.list_keys(prefix)
    }
    if has_running_jobs():
        raise TimbrelError(Reason.JOB_RUNNING, "A job is running. Prune when it has ended.")
    with store.write_and_publish() as db:
        old_models = [model for model in models.list_models(db)[keep_count:] if not model.current]
        models.delete_models(db, [model.version for model in old_models])
        addresses = songs.list_addresses(db, substring=keys.UPLOADS)
        used_prefixes = {artifact.prefix for artifact in list_artifacts(db)}
        used_prefixes.update(map(keys.get_upload_prefix, addresses))
        oldest_sequence = models.read_oldest_sequence(db)
    unused_prefixes = stored_prefixes - used_prefixes
    for prefix in [*unused_prefixes, *list_change_keys(blobs, up_to=oldest_sequence)]:
        blobs.delete(prefix)
    return old_models
