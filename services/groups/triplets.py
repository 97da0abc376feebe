"""Convert a stream of (user, song, tag) strings to a tensor and its row names."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_TAG_LENGTH, MAX_TEXT_LENGTH, MAX_TRIPLETS
from timbrel.groups.artifact import Names
from timbrel.groups.tags import resolve_tag_names
from timbrel.groups.tensor import MODES, SONGS, TAGS, USERS, Tensor, deduplicate_triplets
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.vocabulary import Vocabulary


class SongMetadata(NamedTuple):
    artist: str = ""
    title: str = ""


@dataclass(frozen=True)
class Triplets:
    tensor: Tensor
    names: Names
    malformed_count: int  # Dropped for a blank song or tag, or an overlong string.


class TripletCollector:
    """Interns each string, and stores 12 bytes per triplet."""

    def __init__(self) -> None:
        self.triplet_count = 0
        self._user_codes: dict[str, int] = defaultdict(count().__next__)
        self._song_codes: dict[str, int] = defaultdict(count().__next__)
        self._tag_codes: dict[tuple[str, str], int] = defaultdict(count().__next__)
        self._artist_by_song: dict[str, str] = {}
        self._batches = [np.empty((3, 0), np.int32)]

    def add_triplets(
        self, users: Sequence[str], songs: Sequence[str], tags: Iterable[tuple[str, str]]
    ) -> None:
        """Add triplets from parallel lists. A tag is (text, declared attribute or "")."""
        self.triplet_count += len(songs)
        if self.triplet_count > MAX_TRIPLETS:
            message = f"A build accepts at most {MAX_TRIPLETS:,} triplets."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        codes = (
            _encode_values(self._user_codes, users),
            _encode_values(self._song_codes, songs),
            _encode_values(self._tag_codes, tags),
        )
        self._batches.append(np.stack(codes))

    def add_artists(self, songs: Iterable[str], artists: Iterable[str]) -> None:
        """Record each song's artist. The minimum of several is used, whatever the row order."""
        by_song = self._artist_by_song
        for song, artist in zip(songs, artists, strict=False):
            if 0 < len(artist) <= MAX_TEXT_LENGTH and (
                song not in by_song or artist < by_song[song]
            ):
                by_song[song] = artist

    @property
    def songs(self) -> Container[str]:
        return self._song_codes

    def build_triplets(
        self,
        vocabulary: Vocabulary,
        metadata: Mapping[str, SongMetadata],
        removed_songs: Container[str],
    ) -> Triplets:
        """Return the tensor. Its rows are sorted by name, so the input order has no effect."""
        codes = np.concatenate(self._batches, axis=1)
        self._batches.clear()
        users, songs = list(self._user_codes), list(self._song_codes)
        spellings = [Spelling(text, attribute or None) for text, attribute in self._tag_codes]
        codes = _filter_triplets(codes, USERS, [len(user) <= MAX_TEXT_LENGTH for user in users])
        codes = _filter_triplets(codes, SONGS, [_is_valid(song, MAX_TEXT_LENGTH) for song in songs])
        codes = _filter_triplets(
            codes, TAGS, [_is_valid(tag.text, MAX_TAG_LENGTH) for tag in spellings]
        )
        malformed_count = self.triplet_count - codes.shape[1]
        codes = _filter_triplets(codes, SONGS, [song not in removed_songs for song in songs])

        artists = {song: entry.artist for song, entry in metadata.items()} | self._artist_by_song
        counts = np.bincount(codes[TAGS], minlength=len(spellings)).tolist()
        spelling_counts = {spelling: n for spelling, n in zip(spellings, counts, strict=True) if n}
        tag_names = resolve_tag_names(spelling_counts, vocabulary, set(artists.values()))
        tags = [tag_names.by_spelling.get(spelling, "") for spelling in spellings]
        codes = _filter_triplets(codes, TAGS, list(map(bool, tags)))

        users, songs, tags = (
            _renumber_codes(codes[mode], (users, songs, tags)[mode]) for mode in MODES
        )
        names = Names(
            users=users,
            songs=songs,
            tags=tags,
            artists=[artists.get(song, "") for song in songs],
            titles=[metadata[song].title if song in metadata else "" for song in songs],
            tag_by_key=tag_names.by_key,
        )
        shape = len(users), len(songs), len(tags)
        tensor = Tensor(deduplicate_triplets(codes).view(np.uint32), shape)
        return Triplets(tensor, names, malformed_count)


def _encode_values[Value: Hashable](codes: Mapping[Value, int], values: Iterable[Value]) -> Array:
    return np.fromiter(map(codes.__getitem__, values), np.int32)


def _is_valid(text: str, max_length: int) -> bool:
    return bool(text.strip()) and len(text) <= max_length


def _filter_triplets(codes: Array, mode: int, mask: list[bool]) -> Array:
    """Return the columns of `codes`, (3, n), whose code in `mode` is True in `mask`."""
    return codes if all(mask) else codes.compress(np.array(mask)[codes[mode]], axis=1)


def _renumber_codes(codes: Array, names: list[str]) -> list[str]:
    """Return the sorted names that `codes` refers to, and rewrite `codes` as indices into them."""
    used_names = sorted({names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()})
    index_by_name = {name: index for index, name in enumerate(used_names)}
    codes[:] = np.array([index_by_name.get(name, -1) for name in names], np.int32)[codes]
    return used_names
