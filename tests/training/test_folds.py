import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from timbrel.training.folds import assign_artist_folds, find_connected_groups

ARTISTS = st.sampled_from(["", "a", "A", "b", "c", "d", "e", "f"])


def count_folds_by_key(keys, folds):
    return {key: len(set(folds[np.array(keys) == key])) for key in keys}


@given(st.lists(ARTISTS, max_size=40), st.integers(30, 50))
def test_assign_artist_folds_puts_an_artist_in_one_fold(artists, max_held_out):
    folds = assign_artist_folds(artists, np.arange(len(artists)), max_held_out=max_held_out)
    assert len(folds) == len(artists)
    counts = count_folds_by_key([artist.lower() for artist in artists], folds)
    if len(counts) > 1:
        assert all(count == 1 for name, count in counts.items() if name)


@given(
    st.lists(st.tuples(ARTISTS, st.integers(0, 15), st.booleans()), min_size=1, max_size=40),
    st.integers(1, 50),
)
def test_assign_artist_folds_puts_duplicates_in_one_fold(songs, max_held_out):
    artists, duplicate_groups, mask = map(np.array, zip(*songs, strict=True))
    folds = assign_artist_folds(
        artists, duplicate_groups, max_held_out=max_held_out, label_masks=[mask]
    )
    assert set(count_folds_by_key(duplicate_groups, folds).values()) == {1}


def test_assign_artist_folds_splits_only_the_dominant_artist():
    artists = ["library"] * 60 + [f"artist {row // 4}" for row in range(40)]
    folds = assign_artist_folds(
        artists, np.arange(100), max_held_out=100, label_masks=[np.ones(100, bool)]
    )
    counts = count_folds_by_key(artists, folds)
    assert (counts.pop("library"), set(counts.values())) == (5, {1})


def test_find_connected_groups_is_transitive():
    groups = find_connected_groups(np.array([7, 7, 8, 9]), np.array([1, 2, 2, 3]))
    assert groups.tolist() == [0, 0, 0, 1]
