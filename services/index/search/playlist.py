"""Choose a playlist's songs among a search's results, and order them for smooth transitions."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.musical_keys import compute_camelot_number, parse_key
from timbrel.index.search.names import fold_artist
from timbrel.v1.search_pb2 import SongHit

# The weights of a transition's costs, each of which is from 0 to about 1.
SOUND_WEIGHT, TEMPO_WEIGHT, KEY_WEIGHT = 1.0, 1.0, 0.5
# The cost of a transition to or from an unknown tempo or key.
UNKNOWN_COST = 0.5
# A change of tempo by this many octaves has a cost of 1.
TEMPO_OCTAVES = 0.4
# By the number of steps on the Camelot wheel. One is smooth, and three or more clash.
KEY_COSTS = np.array([0, 0.15, 0.6, 0.8, 0.85, 0.9, 0.95, 1])
SAME_ARTIST_COST = 1000
MAX_PASSES = 8


def select_songs(songs: Iterable[SongHit], count: int) -> list[SongHit]:
    """Return the first `count` songs, but at most half from one artist while there are others."""
    song_counts, preferred, others = Counter[str](), list[SongHit](), list[SongHit]()
    for song in songs:
        song_counts[artist := fold_artist(song.artist)] += 1
        is_excess = artist and song_counts[artist] > (count + 1) // 2
        (others if is_excess else preferred).append(song)
        if len(preferred) == count:
            break
    return [*preferred, *others][:count]


def order_songs(songs: Sequence[SongHit], points: Sequence[Array | None]) -> list[int]:
    """Return the playing order: a short path by nearest neighbours, improved by 2-opt."""
    if len(songs) < 3:
        return list(range(len(songs)))
    names = [fold_artist(song.artist) or index for index, song in enumerate(songs)]
    artists = np.array([names.index(name) for name in names])
    costs = (
        SOUND_WEIGHT * _compute_sound_costs(points)
        + TEMPO_WEIGHT * _compute_tempo_costs(songs)
        + KEY_WEIGHT * _compute_key_costs(songs)
        + SAME_ARTIST_COST * (artists[:, None] == artists)
    )
    path = _apply_two_opt(_build_greedy_path(costs, artists), costs)
    # Of the path's two ends, the better match plays first.
    return path if path[0] < path[-1] else path[::-1]


def _compute_sound_costs(points: Sequence[Array | None]) -> Array:
    """Return the distances relative to their mean, which is the cost for a song with no point."""
    costs = np.ones((len(points), len(points)))
    if indices := [index for index, point in enumerate(points) if point is not None]:
        matrix = np.array([points[index] for index in indices], float)
        norms = (matrix**2).sum(axis=1)
        distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * matrix @ matrix.T, 0))
        costs[np.ix_(indices, indices)] = distances / (distances.mean() or 1)
    return costs


def _compute_tempo_costs(songs: Sequence[SongHit]) -> Array:
    octaves = np.log2([song.descriptors.bpm or 1 for song in songs])
    costs = np.abs(octaves[:, None] - octaves) / TEMPO_OCTAVES
    is_known = np.array([song.descriptors.bpm > 0 for song in songs])
    return np.where(is_known[:, None] & is_known, costs, UNKNOWN_COST)


def _compute_key_costs(songs: Sequence[SongHit]) -> Array:
    """The change to the relative key is one step."""
    keys = [parse_key(song.descriptors.key) for song in songs]
    numbers = np.array([compute_camelot_number(key or 0) for key in keys])
    is_minor = np.array([(key or 0) >= 12 for key in keys])
    steps = np.abs(numbers[:, None] - numbers)
    steps = np.minimum(steps, 12 - steps) + (is_minor[:, None] != is_minor)
    is_known = np.array([key is not None for key in keys])
    costs = KEY_COSTS[steps]
    return np.where(is_known[:, None] & is_known, costs, UNKNOWN_COST)


def _build_greedy_path(costs: Array, artists: Array) -> list[int]:
    """An artist with more than half of the remaining songs plays as soon as it may."""
    path, is_remaining = list[int](), np.ones(len(costs), bool)
    while is_remaining.any():
        song_counts = np.bincount(artists[is_remaining])
        artist, is_allowed = song_counts.argmax(), is_remaining
        has_majority = 2 * song_counts[artist] > song_counts.sum()
        if has_majority and (not path or artists[path[-1]] != artist):
            is_allowed = is_remaining & (artists == artist)
        path.append(int(np.where(is_allowed, costs[path[-1]] if path else 0, np.inf).argmin()))
        is_remaining[path[-1]] = False
    return path


def _apply_two_opt(path: list[int], costs: Array) -> list[int]:
    """Reverse sections while that lowers the cost. A node at no cost from any closes the path."""
    costs, tour = np.pad(costs, (0, 1)), np.array([len(path), *path, len(path)])
    for _ in range(MAX_PASSES):
        is_improved = False
        for start in range(1, len(path)):
            before, first = tour[start - 1 : start + 1]
            lasts, afters = tour[start:-1], tour[start + 1 :]
            old_costs = costs[before, first] + costs[lasts, afters]
            gains = old_costs - costs[before, lasts] - costs[first, afters]
            if gains[length := gains.argmax()] > 1e-6:
                tour[start : start + length + 1] = tour[start : start + length + 1][::-1]
                is_improved = True
        if not is_improved:
            break
    result: list[int] = tour[1:-1].tolist()
    return result
