import numpy as np

from timbrel.groups.clouds import (
    build_artist_cloud,
    generate_group_names,
    select_top_items,
    weight_clouds,
)


def test_select_top_items_skips_excluded_rows_and_negligible_scores():
    scores = np.column_stack([np.arange(30.0), [1, 0.001] + [0] * 28, np.zeros(30)])
    full, single, empty = select_top_items(scores, list(map(str, range(30))), excluded_rows=[29])
    assert list(full) == [str(row) for row in range(28, 8, -1)]
    assert (single, empty) == ({"0": 1}, {})


def test_weight_clouds_divides_by_occurrences_and_drops_frequent_items():
    clouds = [{"rock": 9, "loud": 4, "a": 4}, {"rock": 1, "loud": 4, "b": 1}, {"rock": 1}]
    assert weight_clouds(clouds, keep_in_primary_group=False) == [
        {"a": 1, "loud": 0.5},
        {"loud": 1, "b": 0.5},
        {"rock": 1},
    ]
    first, second, _ = weight_clouds(clouds, keep_in_primary_group=True)
    assert list(first) == ["rock", "a", "loud"]
    assert "rock" not in second


def test_weight_clouds_drops_an_item_without_a_primary_group():
    clouds = [{"rock": 1 + index / 10, str(index): 1} for index in range(4)]
    assert not any("rock" in cloud for cloud in weight_clouds(clouds, keep_in_primary_group=True))


def test_build_artist_cloud_uses_the_maximum_song_weight():
    songs = {"s": 1, "t": 0.8, "u": 0.4, "v": 0.2}
    assert build_artist_cloud(songs, {"s": "", "t": "A", "u": "B", "v": "A"}) == {"A": 1, "B": 0.5}
    assert build_artist_cloud({}, {}) == {}


def test_generate_group_names_resolves_collisions():
    clouds = [dict.fromkeys(tags, 1) for tags in ("abcd", "abce", "a", "a")]
    assert generate_group_names(clouds) == ["a, b, c", "a, b, c, e", "a", "a (4)"]
