from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from timbrel.common.core.musical_keys import format_key, parse_key
from timbrel.index.search.playlist import order_songs, select_songs
from timbrel.v1.search_pb2 import SongHit
from timbrel.v1.song_pb2 import Descriptors


def test_order_songs_follows_tempo_key_and_sound():
    steps = [3, 0, 4, 1, 5, 2]
    by_tempo = [SongHit(descriptors=Descriptors(bpm=90 + 10 * step)) for step in steps]
    keys = [format_key(parse_key(f"{step + 1}A")) for step in steps]
    by_key = [SongHit(descriptors=Descriptors(key=key)) for key in keys]
    no_points, points = [None] * 6, [np.array([step]) for step in steps]
    for arguments in ((by_tempo, no_points), (by_key, no_points), ([SongHit()] * 6, points)):
        assert [steps[index] for index in order_songs(*arguments)] == [0, 1, 2, 3, 4, 5]


@given(st.lists(st.tuples(st.sampled_from(["Ab", "the ab", "C", "D"]), st.integers(60, 200))))
def test_order_songs_repeats_an_artist_only_where_it_must(rows):
    songs = [SongHit(artist=artist, descriptors=Descriptors(bpm=bpm)) for artist, bpm in rows]
    order = order_songs(songs, [None] * len(songs))
    artists = [songs[index].artist.lower()[-1] for index in order]
    largest_count = max(Counter(artists).values(), default=0)
    assert sorted(order) == list(range(len(songs)))
    repeat_count = sum(first == second for first, second in pairwise(artists))
    assert repeat_count == max(0, 2 * largest_count - len(songs) - 1)


def test_select_songs_takes_half_from_one_artist_unless_there_is_no_other():
    songs = [SongHit(artist=artist) for artist in "aaaaabc"]
    assert [song.artist for song in select_songs(songs, 4)] == list("aabc")
    assert len(select_songs(songs[:5], 4)) == 4
