"""Train a preset, index the songs, and write the model."""

import time

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType, Preset
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.common.storage.blobs import BlobStore
from timbrel.index.building import resolve_index_type, write_spaces
from timbrel.index.records import serialise_song_record
from timbrel.index.songs import SongTable
from timbrel.index.spaces import Space
from timbrel.model.manifest import FORMAT, ComponentTypes, ModelManifest, ModelWriter
from timbrel.training.best import train_best_preset
from timbrel.training.dataset import Dataset
from timbrel.training.paper import train_paper_preset
from timbrel.v1.song_pb2 import Neighbour

TRAINERS = {Preset.BEST: train_best_preset, Preset.PAPER: train_paper_preset}


def build_model(
    dataset: Dataset,
    preset: Preset,
    index_type: IndexType,
    blobs: BlobStore,
    version: str,
    runner: Runner,
    progress: ProgressCallback,
) -> ModelWriter:
    """Return the writer, by which more files can be added before the model is registered."""
    model = TRAINERS[preset](dataset, runner, progress)

    progress("index", 0, 1)
    writer = ModelWriter(blobs, version)
    dataset.tags.write_tags(writer)
    for name, part in model.parts.items():
        writer.save_arrays(name, part)
    songs = SongTable.build_table(
        dataset.ids, dataset.features, model.points, dataset.pretrained, _serialise_records(dataset)
    )
    writer.save_arrays("songs", songs)
    approximate_type, spaces = model.approximate_index_type, {}
    for name, space in model.spaces.items():
        rows = _select_member_rows(dataset, space)
        spaces[name] = space, rows, resolve_index_type(index_type, approximate_type, len(rows))
    write_spaces(writer, model.points, spaces, progress)
    progress("index", 1, 1)

    # The manifest reports the index type of the space of all songs.
    resolved_type = resolve_index_type(index_type, approximate_type, len(dataset)).value
    manifest = ModelManifest(
        version=version,
        preset=preset,
        created=int(time.time()),
        sequence=dataset.sequence,
        feature_ids=list(dataset.feature_sizes),
        dimensions=dataset.features.shape[1],
        songs=len(dataset),
        tags=len(dataset.tags),
        settings=model.settings
        | {"index": resolved_type, "missing_features": dataset.missing_feature_counts},
        components=ComponentTypes(model.detector_type, model.ranker_type, resolved_type),
        pretrained_columns=list(dataset.pretrained_sizes.items()),
        labelled_counts={
            name: int(dataset.has_tag_in(span).sum()) for name, span in dataset.tags.spans.items()
        },
    )
    writer.write_manifest(manifest, FORMAT)
    return writer


def _select_member_rows(dataset: Dataset, space: Space) -> Array:
    if space.tag_range is None:
        return np.arange(len(dataset))
    return np.flatnonzero(dataset.has_tag_in(slice(*space.tag_range)))


def _serialise_records(dataset: Dataset) -> list[bytes]:
    offsets, codes = dataset.song_tags.indptr.tolist(), dataset.song_tags.indices
    songs = zip(dataset.ids, dataset.artists, dataset.titles, strict=True)
    return [
        serialise_song_record(
            Neighbour(id=song_id, artist=artist, title=title),
            codes[offsets[row] : offsets[row + 1]].tolist(),
        )
        for row, (song_id, artist, title) in enumerate(songs)
    ]
