import pytest

from timbrel.tables.lists import is_placeholder, split_tag_field


@pytest.mark.parametrize(
    "text", ["Unknown", " OTHER ", "(255)", "#N/A", "n/a", "-", "<unknown>", "#REF!", ""]
)
def test_is_placeholder_matches_missing_value_markers(text):
    assert is_placeholder(text)


@pytest.mark.parametrize("text", ["1980", "no", "null", "NA", "None", "Otherworldly", "ジャズ"])
def test_is_placeholder_is_false_for_tags(text):
    assert not is_placeholder(text)


def test_split_tag_field_splits_at_every_separator():
    assert split_tag_field("a;b\0c|d\r\ne, AC/DC,") == ["a", "b", "c", "d", "e", "AC/DC"]


def test_split_tag_field_keeps_known_names():
    is_known_name = {"Earth, Wind & Fire", "a|b"}.__contains__
    assert split_tag_field(" a|b ", is_known_name) == ["a|b"]
    assert split_tag_field("Earth, Wind & Fire|c", is_known_name) == ["Earth, Wind & Fire", "c"]
