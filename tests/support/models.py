"""Serve a client's current model through the internal services, in this process."""

from timbrel.common.storage.blobs import open_blob_store
from timbrel.common.storage.change_log import read_head
from timbrel.concept.detector import load_detector
from timbrel.concept.server import ConceptService
from timbrel.cooccur.server import CooccurService
from timbrel.index.server import IndexService
from timbrel.model.manifest import Model
from timbrel.recommend.scoring import Backends


def open_current_model(client):
    blobs = open_blob_store(client.settings.blob_address)
    return Model(blobs, read_head(blobs).model)


def create_backends(client):
    blobs = open_blob_store(client.settings.blob_address)
    return Backends(
        ConceptService(blobs), IndexService(blobs, load_detector), CooccurService(blobs)
    )
