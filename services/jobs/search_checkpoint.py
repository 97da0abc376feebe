"""Add the search checkpoint to a model that has been built, and is not yet registered."""

import logging

from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.concept.detector import load_detector
from timbrel.index.search.checkpoint import write_checkpoint
from timbrel.index.search.model_levels import read_tagged_sample
from timbrel.model.manifest import FORMAT, Model, ModelWriter
from timbrel.recommend.bulk_scorers import load_bulk_scorer


def add_search_checkpoint(store: CatalogStore, writer: ModelWriter, version: str) -> None:
    store.publish()
    model = Model(store.blobs, version)
    scorer = load_bulk_scorer(model, load_detector(model), read_tagged_sample)
    try:
        write_checkpoint(store.blobs, writer, model, scorer)
    except TimbrelError as error:
        if error.reason != Reason.CORRUPT_DATA:
            raise
        # Publishing the model replaces the damaged log, from which replicas then derive the same.
        logging.getLogger(__name__).warning("The model has no search checkpoint: %s", error)
    else:
        writer.write_manifest(model.manifest, FORMAT)
