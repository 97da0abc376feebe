import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from timbrel.vocabulary.spelling import compute_tag_key


@pytest.mark.parametrize(
    "spellings",
    [
        ["Hip-Hop", "hip hop", "hiphop", " HIP_HOP ", "hip\u2011hop", "hip\u00a0hop"],
        ["R&B", "rnb", "r and b", "R 'n' B", "R & B"],
        ["Forró", "Forro\u0301", "forro"],
        ["80s", "80's", "80\u2019s", "80\u00b4s"],
        ["ジャズ", unicodedata.normalize("NFD", "ジャズ"), "ｼﾞｬｽﾞ"],
        ["Джаз", "джаз"],
    ],
)
def test_compute_tag_key_is_equal_for_spellings_of_one_tag(spellings):
    assert len({compute_tag_key(text) for text in spellings}) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("バス", "パス"),
        ("दिल", "दाल"),
        ("мой", "мои"),
        ("C# minor", "C minor"),
        ("3/4", "34"),
        ("!!!", "???"),
        ("🔥", "🎸"),
    ],
)
def test_compute_tag_key_differs_for_distinct_tags(first, second):
    assert compute_tag_key(first) != compute_tag_key(second)


@given(st.text())
def test_compute_tag_key_is_empty_only_for_blank_text(text):
    assert bool(compute_tag_key(text)) == bool(text.strip())


@given(st.text())
def test_compute_tag_key_ignores_unicode_composition(text):
    assert compute_tag_key(unicodedata.normalize("NFD", text)) == compute_tag_key(text)
