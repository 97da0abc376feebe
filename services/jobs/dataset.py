"""Read the catalogue's tags and feature vectors into a training dataset."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
from scipy import sparse

from timbrel.catalog.changes import iterate_rejections
from timbrel.catalog.db import features, state
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import iterate_duplicate_audio, read_max_song_number
from timbrel.catalog.snapshot import read_tagged_songs
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.feature_ids import TAG_NAMES
from timbrel.common.core.options import Preset
from timbrel.common.core.settings import Settings
from timbrel.feature.registry import list_training_feature_ids
from timbrel.jobs.context import JobContext
from timbrel.jobs.feature_selection import select_features
from timbrel.model.priors import build_tag_priors
from timbrel.model.search import compute_fingerprint
from timbrel.model.tags import ModelTags
from timbrel.training.dataset import Dataset
from timbrel.training.folds import find_connected_groups

BATCH_ROWS = 4096


def load_dataset(
    store: CatalogStore,
    context: JobContext,
    settings: Settings,
    preset: Preset,
    user_feature_id: str,
) -> Dataset:
    """Use the vectors of `user_feature_id` or, if it is empty, the features of most songs."""
    audio_feature_ids = list_training_feature_ids(settings, preset)
    context.report_progress("read", 0, 1)
    with store.open_snapshot() as db:
        dataset = read_dataset(db, audio_feature_ids, user_feature_id, store.database.home)
    return dataset if preset == Preset.PAPER else add_tag_priors(dataset, settings)


def add_tag_priors(dataset: Dataset, settings: Settings) -> Dataset:
    if not dataset.pretrained_sizes or not dataset.tags:
        return dataset
    tagset = dataset.tags.tagset
    tags = [(tag.attribute or "", tag.name) for tag in tagset.tags]
    priors = build_tag_priors(tags, dataset.pretrained_sizes, settings, tagset.vocabulary)
    return replace(dataset, tag_priors=priors if priors.is_usable.any() else None)


def read_dataset(
    db: Connection, audio_feature_ids: list[str], user_feature_id: str, temporary_directory: Path
) -> Dataset:
    songs = read_tagged_songs(db)
    all_song_tags = songs.song_tags.convert_to_csr()
    is_tagged = np.diff(all_song_tags.indptr) > 0
    selection = select_features(db, songs.numbers, is_tagged, audio_feature_ids, user_feature_id)
    mask = selection.song_mask
    song_numbers = songs.numbers[mask]
    feature_sizes = {name: features.read_dimensions(db, name) for name in selection.feature_ids}
    pretrained_sizes = {name: len(TAG_NAMES[name]) for name in selection.pretrained_ids}
    matrix = _allocate_matrix(len(song_numbers), sum(feature_sizes.values()), temporary_directory)
    pretrained = np.zeros((len(song_numbers), sum(pretrained_sizes.values())), np.float16)
    _fill_matrix(db, matrix, song_numbers, feature_sizes, impute=True)
    _fill_matrix(db, pretrained, song_numbers, pretrained_sizes, impute=False)

    tags, tag_codes = ModelTags.select(songs.tagset, all_song_tags[mask].sum(axis=0))
    song_tags = all_song_tags[:, tag_codes].sorted_indices()
    return Dataset(
        sequence=state.read_state(db).sequence,
        feature_sizes=feature_sizes,
        pretrained_sizes=pretrained_sizes,
        missing_feature_counts=selection.missing_counts,
        tags=tags,
        tag_priors=None,
        ids=songs.ids[mask],
        artists=songs.artists[mask],
        titles=songs.titles[mask],
        duplicate_groups=_find_duplicate_groups(db, song_numbers, matrix),
        features=matrix,
        pretrained=pretrained,
        song_tags=song_tags[mask],
        rejected_tags=_read_rejected_tags(db, songs.ids[mask], tags) > song_tags[mask],
        has_free_tags=songs.has_free_tags[mask],
        other_tags=song_tags[~mask],
        other_artists=songs.artists[~mask],
    )


def _find_duplicate_groups(db: Connection, song_numbers: Array, matrix: Array) -> Array:
    """Return a number for each song, which is equal for the same audio or the same vector."""
    first_numbers = dict(iterate_duplicate_audio(db))
    audio_keys = np.array([first_numbers.get(number, number) for number in song_numbers.tolist()])
    fingerprints = np.fromiter(map(compute_fingerprint, matrix), np.uint64)
    return find_connected_groups(audio_keys, fingerprints)


def _read_rejected_tags(db: Connection, song_ids: Array, tags: ModelTags) -> sparse.csr_array:
    """Return the boolean matrix (songs, tags) of the rejections, under any spelling."""
    identify_tag = tags.tagset.vocabulary.identify_tag
    codes: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for code, tag in enumerate(tags.tagset.tags):
        # A rejection without an attribute applies in every attribute.
        for attribute in ("", tag.attribute):
            codes[identify_tag(tag.name), attribute].append(code)
    rejections = {song.id: song.tags for song in iterate_rejections(db)}
    pairs = [
        (row, code)
        for row, song_id in enumerate(song_ids)
        for tag in rejections.get(song_id, ())
        for code in codes[identify_tag(tag.text), tag.attribute]
    ]
    rows, columns = np.array(pairs, int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(song_ids), len(tags)))


def _allocate_matrix(row_count: int, column_count: int, directory: Path) -> Array:
    """Return float32 zeros mapped to a temporary file, since a million rows may exceed memory."""
    with tempfile.TemporaryFile(dir=directory) as file:
        matrix = np.memmap(file, np.float32, "w+", shape=(row_count, column_count))
        # Allocate the disk blocks now, so that a full disk raises OSError instead of SIGBUS.
        file.seek(0)
        file.writelines(
            bytes(block.nbytes) for block in np.array_split(matrix, 1 + row_count // BATCH_ROWS)
        )
    return np.asarray(matrix)


def _fill_matrix(
    db: Connection,
    matrix: Array,
    song_numbers: Array,
    feature_sizes: dict[str, int],
    *,
    impute: bool,
) -> None:
    """Set row i of `matrix` to the concatenated vectors of the song `song_numbers[i]`.

    With `impute`, a missing vector is the mean of the others, which standardisation maps to 0.
    """
    row_by_song = np.full(read_max_song_number(db) + 1, -1)
    row_by_song[song_numbers] = np.arange(len(song_numbers))
    offset = 0
    for feature_id, size in feature_sizes.items():
        is_missing, total = np.ones(len(matrix), bool), np.zeros(size)
        for batch in batched(features.iterate_vectors(db, feature_id), BATCH_ROWS, strict=False):
            batch_numbers, vectors = zip(*batch, strict=True)
            rows = row_by_song[list(batch_numbers)]
            values = decode_vector(b"".join(vectors)).reshape(-1, size)
            matrix[rows[rows >= 0], offset : offset + size] = values[rows >= 0]
            is_missing[rows[rows >= 0]] = False
            total += values[rows >= 0].sum(axis=0, dtype=np.float64)
        if impute:
            matrix[is_missing, offset : offset + size] = total / (~is_missing).sum()
        offset += size
