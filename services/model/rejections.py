"""The tags that people rejected for each song, published so that no answer repeats them.

They are independent of any model, so they also apply to pretrained tags and before training. They
are a full list, and a short list of the changes since, which is all that most decisions rewrite.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from google.protobuf.message import DecodeError

from timbrel.common.core.arrays import Array, decode_vector, encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_format
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.common.storage.keys import RECENT_REJECTIONS, REJECTIONS
from timbrel.model.search import COPY_TOLERANCE
from timbrel.v1.model_pb2 import Rejections, SongRejections
from timbrel.v1.song_pb2 import Tagging

FORMAT = 1
SKETCH_SIZE = 8


def build_song_rejections(
    song_id: str, tags: Iterable[Tagging], vectors: Mapping[str, bytes]
) -> SongRejections:
    sketches = {
        feature_id: encode_vector(_compute_sketch(decode_vector(vector)))
        for feature_id, vector in vectors.items()
    }
    dimensions = {feature_id: len(decode_vector(vector)) for feature_id, vector in vectors.items()}
    return SongRejections(id=song_id, tags=tags, sketches=sketches, dimensions=dimensions)


def write_rejections(blobs: BlobStore, key: str, rejections: Rejections) -> None:
    rejections.format = FORMAT
    blobs.put(key, rejections.SerializeToString())


def read_rejections(blobs: BlobStore, key: str) -> Rejections:
    try:
        stored = Rejections.FromString(blobs.get(key))
    except (DecodeError, FileNotFoundError) as error:
        message = (
            f"The blob store's {key} is missing or damaged. To rewrite it, restart the catalog "
            "service or, without one, retag any song."
        )
        raise TimbrelError(Reason.CORRUPT_DATA, message) from error
    validate_format("The list of rejections", stored.format, FORMAT)
    return stored


class RejectionLoader:
    """Reads the full list only when the head names a new one."""

    def __init__(self, blobs: BlobStore) -> None:
        self.index = self._full_index = RejectionIndex()
        self._blobs, self._version, self._full_sequence = blobs, "", 0

    def refresh(self, head: Head) -> None:
        if head.rejections != self._version:
            full = read_rejections(self._blobs, REJECTIONS) if head.rejections else Rejections()
            self.index = self._full_index = RejectionIndex(full.songs)
            self._version, self._full_sequence = head.rejections, full.sequence
        if 0 < self._full_sequence < head.sequence:
            recent = read_rejections(self._blobs, RECENT_REJECTIONS)
            self.index = RejectionIndex(recent.songs, self._full_index, recent.changed_ids)


class RejectionIndex:
    """`songs`, over the songs of `base` that are not in `changed_ids`."""

    def __init__(
        self,
        songs: Iterable[SongRejections] = (),
        base: RejectionIndex | None = None,
        changed_ids: Iterable[str] = (),
    ) -> None:
        self._base, self._changed_ids = base, frozenset(changed_ids)
        self._tags: dict[str, list[Tagging]] = {}
        sketches: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._dimensions: dict[str, int] = dict(base._dimensions) if base else {}
        for song in songs:
            self._dimensions.update(song.dimensions)
            self._tags[song.id] = list(song.tags)
            for feature_id, sketch in song.sketches.items():
                sketches[feature_id][song.id] = sketch
        self._sketches = {
            feature_id: (
                list(by_id),
                decode_vector(b"".join(by_id.values())).reshape(-1, SKETCH_SIZE),
            )
            for feature_id, by_id in sketches.items()
        }

    def __bool__(self) -> bool:
        return bool(self._tags or self._base)

    def get_by_id(self, song_id: str) -> list[Tagging]:
        if self._base is None or song_id in self._changed_ids:
            return self._tags.get(song_id, [])
        return self._base.get_by_id(song_id)

    def find_by_features(self, feature_ids: Sequence[str], features: Array) -> list[Tagging]:
        """As `find_by_vectors`, for the concatenation of the vectors of `feature_ids`."""
        if not self._dimensions.keys() >= set(feature_ids):
            return []
        offsets = np.cumsum([self._dimensions[name] for name in feature_ids[:-1]], dtype=int)
        blocks = np.split(features, offsets)
        return self.find_by_vectors(dict(zip(feature_ids, blocks, strict=True)))

    def find_by_vectors(self, vectors: Mapping[str, Array]) -> list[Tagging]:
        """Return the rejections of every song that has these vectors, by feature id."""
        song_ids = self._match_song_ids(vectors)
        if self._base:
            song_ids |= self._base._match_song_ids(vectors) - self._changed_ids
        return [tag for song_id in song_ids for tag in self.get_by_id(song_id)]

    def _match_song_ids(self, vectors: Mapping[str, Array]) -> set[str]:
        matches = []
        for feature_id in vectors.keys() & self._sketches.keys():
            song_ids, sketches = self._sketches[feature_id]
            errors = np.abs(sketches - _compute_sketch(vectors[feature_id])).max(axis=1)
            is_match = errors <= COPY_TOLERANCE * np.linalg.norm(vectors[feature_id])
            matches.append({song_ids[row] for row in np.flatnonzero(is_match)})
        return set.intersection(*matches) if matches else set()


def _compute_sketch(vector: Array) -> Array:
    """Project `vector` on fixed cosines. The formula is part of the stored format."""
    sketch: Array = vector @ _build_cosines(len(vector))
    return sketch


@lru_cache
def _build_cosines(dimensions: int) -> Array:
    cosines: Array = np.cos(np.outer(np.arange(1, dimensions + 1), np.arange(1, SKETCH_SIZE + 1)))
    return cosines
