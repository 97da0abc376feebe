import pytest

from timbrel.vocabulary.splitting import split_tags


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Deep House, Tech House", ["Deep House", "Tech House"]),
        ("Pop, Rock", ["Pop", "Rock"]),
        ("Folk|Rock;Jazz\0Funk\r\nSoul", ["Folk", "Rock", "Jazz", "Funk", "Soul"]),
        ("Rock, Drum & Bass", ["Rock", "Drum & Bass"]),
        ("Jazz; Rhythm, & Blues", ["Jazz", "Rhythm, & Blues"]),
        ("Rock, Folk, World, & Country", ["Rock", "Folk, World, & Country"]),
        ("R&B/Soul", ["R&B/Soul"]),
        ("Unknown; N/A, (255)|null", ["null"]),
        (" ", []),
    ],
)
def test_split_tags_splits_lists_and_drops_placeholders(text, expected):
    assert split_tags(text) == expected
