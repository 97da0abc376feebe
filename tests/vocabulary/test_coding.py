import csv

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.vocabulary.coding import encode_tags
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.tagset import Tag, TagSet
from timbrel.vocabulary.vocabulary import Vocabulary


def parse_spelling(text):
    """`mood: Dark` is declared, and `dark` is free."""
    attribute, _, text = text.rpartition(": ")
    return Spelling(text, attribute or None)


def build_matrix(values):
    return BinaryMatrix.convert_coordinates(*np.nonzero(values), np.shape(values))


def encode_songs(songs, artists=(), **rules):
    texts = list(dict.fromkeys(text for song in songs for text in song))
    matrix = np.zeros((len(songs), len(texts)), bool)
    for row, song in zip(matrix, songs, strict=True):
        row[:] = [text in song for text in texts]
    return encode_tags(
        list(map(parse_spelling, texts)), build_matrix(matrix), Vocabulary(**rules), artists
    )


def assign_attributes(songs, artists=(), **rules):
    return {tag.name: tag.attribute for tag in encode_songs(songs, artists, **rules)[0].tags}


def test_encode_tags_merges_spellings_and_counts_each_song_once():
    tagset, songs = encode_songs([["hiphop", "Hip-Hop", "sad"], ["Hip-Hop", "seen live"], []])
    assert tagset.tags == (
        Tag("Hip-Hop", "genre", 2),
        Tag("sad", "mood", 1),
        Tag("seen live", None, 1),
    )
    assert songs.convert_to_csr().toarray().tolist() == [[1, 1, 0], [1, 0, 1], [0, 0, 0]]


def test_encode_tags_preserves_declared_terms():
    song = ["mood: Punk", "genre: Punk", "genre: Favorites", "genre: DnB", "genre: Drum & Bass"]
    tagset, _ = encode_songs([song], artists=["DnB"])
    assert {Spelling(tag.name, tag.attribute) for tag in tagset.tags} == set(
        map(parse_spelling, song)
    )


def test_encode_tags_merges_free_tags_into_declared_tags():
    songs = [["genre: Drum & Bass", "mood: Punk", "genre: Punk"], ["dnb", "punk"], ["dnb"]]
    assert encode_songs(songs)[0].tags == (
        Tag("Drum & Bass", "genre", 3),
        Tag("Punk", "genre", 2),
        Tag("Punk", "mood", 1),
    )


def test_encode_tags_gives_an_artist_no_attribute_unless_it_is_a_term():
    attributes = assign_attributes([["daft punk", "jungle"]], artists=["Daft Punk", "Jungle"])
    assert attributes == {"daft punk": None, "jungle": "genre"}


def test_encode_tags_prefers_vocabulary_to_lexicon_and_manifest():
    attributes = assign_attributes(
        [["genre: Xmas", "female vocalists", "genre: rap", "hip hop", "seen live", "80s", "slow"]],
        attributes=("genre", "mood", "vocal", "usage", "tempo"),
        aliases={"rap": "Hip-Hop"},
        blocked=("female vocals",),
        overrides={"xmas": "usage", "seen live": "usage", "Slow": "tempo"},
    )
    assert attributes == {
        "Xmas": "usage",
        "female vocalists": None,
        "Hip-Hop": "genre",
        "seen live": "usage",
        "80s": None,
        "slow": "tempo",
    }


def test_encode_tags_disambiguates_by_cooccurrence():
    assert assign_attributes([["romantic", "classical"]] * 3)["romantic"] == "era"
    assert assign_attributes([["romantic", "pop"]] * 3 + [["classical"]])["romantic"] == "mood"
    assert assign_attributes([["mood: romantic", "classical"]] * 3)["romantic"] == "mood"


def test_encode_tags_infers_non_latin_attribute_from_correlated_tag():
    songs = [["悲しい", "sad", "qx7"]] * 12 + [["rock", "其他"]] * 12 + [["rock"]] * 30
    attributes = assign_attributes([[*song, "pop", "全部"] for song in songs])
    assert attributes["悲しい"] == "mood"
    assert [attributes[name] for name in ("qx7", "其他", "全部")] == [None] * 3


def test_find_code_returns_codes_for_new_spellings():
    tagset, _ = encode_songs([["female vocalists", "genre: Drum & Bass", "jazz"]])

    def find_name(text):
        tag_code = tagset.find_code(parse_spelling(text))
        return None if tag_code is None else tagset.tags[tag_code].name

    assert find_name("Female Voice") == "female vocalists"
    assert find_name("dnb") == find_name("genre: drum'n'bass") == "Drum & Bass"
    assert find_name("genre: JAZZ") == "jazz"
    assert [find_name(text) for text in ("genre: dnb", "mood: Drum & Bass", "polka", "")] == [
        None
    ] * 4


TEXTS = ["dark folk", "darkfolk", "DnB", "drum & bass", "rap", "Rap", "xmas", "christmas", "zzz"]
TAGS = [prefix + text for text in TEXTS for prefix in ("", "genre: ", "mood: ")]


@given(st.lists(st.lists(st.sampled_from(TAGS), max_size=5), max_size=8))
def test_encode_tags_ignores_input_order_and_round_trips_through_json(songs):
    rules = {"aliases": {"zzz": "Rap"}, "blocked": ("xmas",)}
    tagset, matrix = encode_songs(songs, **rules)
    assert encode_songs([song[::-1] for song in songs[::-1]], **rules)[0] == tagset
    loaded = TagSet.from_json(tagset.to_json())
    assert loaded == tagset
    for song, row in zip(songs, matrix.convert_to_csr().toarray(), strict=True):
        assert {loaded.find_code(parse_spelling(text)) for text in song} == set(np.flatnonzero(row))


def test_encode_tags_drops_unused_and_blank_spellings():
    spellings = [Spelling("rock"), Spelling(" "), Spelling("pop")]
    tagset, songs = encode_tags(spellings, build_matrix([[0, 1, 1]]), Vocabulary(), [])
    assert tagset.tags == (Tag("pop", "genre", 1),)
    assert songs.convert_to_csr().toarray().tolist() == [[1]]


def test_encode_tags_accepts_songs_without_tags():
    tagset, songs = encode_songs([[], []])
    assert (tagset.tags, songs.shape) == ((), (2, 0))


def test_encode_tags_classifies_real_social_tags(shared_data):
    with (shared_data / "lastfm-tags" / "songs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:200]
    attributes = assign_attributes(
        [row["tags"].split("; ") for row in rows], [row["artist"] for row in rows]
    )
    names = ["punk", "80s", "female vocalists", "seen live", "8 of 10 stars", "laura pausini"]
    assert [attributes[name] for name in names] == ["genre", "era", "vocal", None, None, None]
