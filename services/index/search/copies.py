"""Recognise a second copy of a recording, even in another format or without its tags."""

from collections import defaultdict

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.index.search.columns import SongColumns
from timbrel.index.search.names import fold_artist, split_name_words
from timbrel.index.search.prior_columns import convert_outputs_to_point
from timbrel.v1.search_pb2 import SongHit

# Encoders pad a recording, and rippers trim it, by up to this much.
MAX_DURATION_DIFFERENCE_SECONDS = 2
# The RMS difference between the pretrained outputs of copies, in deviations.
MAX_OUTPUT_DISTANCE = 0.15


class RecordingSet:
    """Copies have one audio hash or, at one duration, one artist and title or one sound."""

    def __init__(self) -> None:
        self._audio_hashes: set[int] = set()
        self._durations_by_name: dict[tuple[str, str], list[float]] = defaultdict(list)
        # By the duration in whole seconds, the exact durations and a matrix of points.
        self._sounds: dict[int, tuple[Array, Array]] = {}

    def add_song(self, song: SongHit, columns: SongColumns, row: int) -> bool:
        """Return False, and add nothing, if the set has a copy of the song."""
        audio_hash, duration = int(columns.audio_hashes[row]), song.descriptors.duration_seconds
        name = fold_artist(song.artist), " ".join(split_name_words(song.title))
        same_name_durations = self._durations_by_name[name] if all(name) else []
        point = convert_outputs_to_point(columns.outputs[:, row])
        if (
            audio_hash in self._audio_hashes
            or _match_duration(np.array(same_name_durations), duration).any()
            or (point is not None and self._has_sound(point, duration))
        ):
            return False
        self._audio_hashes |= {audio_hash} - {0}
        same_name_durations.append(duration)
        if point is not None:
            durations, points = self._sounds.get(int(duration), (np.empty(0), point[None][:0]))
            self._sounds[int(duration)] = np.append(durations, duration), np.vstack([points, point])
        return True

    def _has_sound(self, point: Array, duration: float) -> bool:
        margin = MAX_DURATION_DIFFERENCE_SECONDS
        for seconds in self._sounds.keys() & range(
            int(duration) - margin, int(duration) + margin + 1
        ):
            durations, points = self._sounds[seconds]
            is_near = np.linalg.norm(points - point, axis=1) <= MAX_OUTPUT_DISTANCE
            if (is_near & _match_duration(durations, duration)).any():
                return True
        return False


def _match_duration(durations: Array, duration: float) -> Array:
    mask: Array = np.abs(durations - duration) <= MAX_DURATION_DIFFERENCE_SECONDS
    return mask
