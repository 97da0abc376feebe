import pytest
from hypothesis import given
from hypothesis import strategies as st

from timbrel.vocabulary.lexicon import (
    compute_artist_keys,
    compute_canonical_key,
    is_junk,
    parse_tag,
)
from timbrel.vocabulary.spelling import compute_tag_key


@pytest.mark.parametrize(
    ("attribute", "texts"),
    [
        ("genre", "punk; melodic death metal; german hip hop; 80s pop; pop 80s; guitar rock"),
        ("genre", "rock argentino; female fronted metal; R&B/Soul; Folk, World, & Country"),
        ("genre", "goblin metal; summerwave; música clásica; ジャズ"),
        ("mood", "Mellow; sad songs; triste; dark and moody"),
        ("instrument", "guitars; jazz guitar; sad piano; Klavier"),
        ("vocal", "female vocals; soft female vocalists; no vocals; voz femenina"),
        ("era", "80s; 1980; early 90's; años 70; 60er; oldies"),
        ("usage", "workout; songs to sleep to; summer party; Weihnachten"),
        (None, "seen live; 8 of 10 stars; swedish; no guitar; metal pirate; zzyzx; 34"),
        (None, "shamrock; encore; no; null; NA; <script>; =SUM(A1)"),
    ],
)
def test_parse_tag_assigns_attributes(attribute, texts):
    assert [text for text in texts.split("; ") if parse_tag(text).attribute != attribute] == []


@pytest.mark.parametrize(
    "aliases",
    [
        ["female vocalists", "Female Vocals", "voix féminine"],
        ["80s", "1980s", "eighties", "années 80", "80s music"],
        ["rock argentino", "Argentine rock"],
        ["drum & bass", "DnB"],
    ],
)
def test_compute_canonical_key_is_equal_for_aliases(aliases):
    assert len({compute_canonical_key(text) for text in aliases}) == 1


def test_compute_canonical_key_differs_for_related_tags():
    texts = ["blue", "blues", "jazz guitar", "guitar jazz", "rock", "classic rock", "1980", "80s"]
    assert len({compute_canonical_key(text) for text in texts}) == len(texts)


@pytest.mark.parametrize(
    "text", ["seen live", "Favourites", "8 of 10 stars", "*****", "best rock", "songs i own"]
)
def test_is_junk_matches_opinions(text):
    assert is_junk(text)


@pytest.mark.parametrize("text", ["swedish", "cover", "zzyzx", "no", "null", "NA", "演歌", ""])
def test_is_junk_is_false_for_tags_without_an_attribute(text):
    assert not is_junk(text)


def test_is_junk_matches_artists_that_are_not_terms():
    artists = compute_artist_keys(["The Beatles", "Daft Punk", "Beach House", "Jungle", ""])
    assert all(is_junk(text, artists) for text in ["beatles", "daft punk", "Beach House"])
    assert parse_tag("jungle", artists).attribute == "genre"


@given(st.text())
def test_compute_canonical_key_accepts_any_text(text):
    assert bool(compute_canonical_key(text)) == bool(compute_tag_key(text))
