"""Which values a file loses and gains, and which of them `add` reads back."""

import pytest
from mutagen.flac import FLAC
from mutagen.id3 import ID3

from tests.support.audio import synthesise_music, write_audio
from tests.support.tag_blocks import build_ape, build_id3v1
from tests.support.tag_writing import rewrite_tags
from timbrel.audio.metadata import read_metadata
from timbrel.audio.writing.editing import DescriptorValue, FieldChange, FieldTags

SAMPLES = synthesise_music(0.2)


@pytest.fixture
def path(tmp_path):
    return write_audio(tmp_path / "a.flac", SAMPLES)


def edit_comments(path, **values):
    file = FLAC(path)
    file.update(values)
    file.save()


def test_update_tags_keeps_the_values_that_nobody_rejected(path):
    edit_comments(path, genre=["Earth, Wind & Fire", "x" * 300, "Hip-Hop|Pop"], style="Dub")
    changes = rewrite_tags(path, genre=FieldTags(["dub", "Jazz", "pop"], ["hiphop"]))
    assert changes == {"genre": FieldChange(added=["Jazz"], removed=["Hip-Hop"])}
    assert FLAC(path)["genre"] == ["Earth, Wind & Fire", "x" * 300, "Pop", "Jazz"]
    assert FLAC(path)["style"] == ["Dub"]


def test_update_tags_does_not_hide_the_values_of_another_block(tmp_path):
    path = write_audio(tmp_path / "a.mp3", SAMPLES)
    path.write_bytes(path.read_bytes() + build_ape(Genre=b"Dub") + build_id3v1(genre=0))
    assert rewrite_tags(path, genre=["dub"]) == {}
    rewrite_tags(path, genre=["Jazz", "Swing", "80"])  # ID3 would read `80` as Folk.
    assert read_metadata(path).genres == ("Dub", "Jazz", "Swing")


def test_update_tags_replaces_a_placeholder(path):
    edit_comments(path, genre="Unknown")
    assert rewrite_tags(path, genre=["Jazz"])["genre"].removed == ["Unknown"]
    assert FLAC(path)["genre"] == ["Jazz"]


def test_update_tags_joins_the_values_that_a_file_has(path):
    edit_comments(path, genre=["Jazz", "Swing"])
    assert rewrite_tags(path, join=True, genre=["jazz"]) == {"genre": FieldChange(is_joined=True)}
    assert FLAC(path)["genre"] == ["Jazz; Swing"]
    assert rewrite_tags(path, join=True, genre=["jazz"]) == {}


def test_suggestions_are_read_only_once_accepted_or_edited(path):
    edit_comments(path, genre="Jazz")
    rewrite_tags(path, genre=FieldTags(suggestions=["jazz", "bebop", "swing", "hip hop"]))
    assert FLAC(path)["genre"] == ["Jazz", "bebop", "swing", "hip hop"]
    assert read_metadata(path).genres == ("Jazz",)

    edit_comments(path, genre=["Jazz", "bebop", "blues", "Hip-Hop"])
    assert read_metadata(path).genres == ("Jazz", "blues")
    assert rewrite_tags(path, genre=["Bebop"]) == {"genre": FieldChange(confirmed=["bebop"])}
    assert read_metadata(path).genres == ("Jazz", "bebop", "blues")


def test_suggestions_stay_marked_when_another_tagger_joins_them_with_slashes(tmp_path):
    path = write_audio(tmp_path / "a.mp3", SAMPLES, genre="R&B/Soul")
    rewrite_tags(
        path, genre=FieldTags(suggestions=["Soul", "disco", "funk"]), era=FieldTags((), (), ["70s"])
    )
    assert read_metadata(path).genres == ("R&B/Soul",)
    ID3(path).save(v2_version=3)
    assert ID3(path)["TCON"].text == ["R&B/Soul/disco/funk"]
    assert (read_metadata(path).genres, read_metadata(path).custom_tags) == (("R&B/Soul",), {})
    rewrite_tags(path, genre=FieldTags(suggestions=["funk"]))
    assert ID3(path)["TCON"].text == ["R&B/Soul; funk"]


def test_suggestions_are_replaced_only_by_new_ones(path):
    rewrite_tags(path, mood=FieldTags(suggestions=["calm", "sad"]))
    rewrite_tags(path, catalogue_id="another", mood=["dark"])
    assert FLAC(path)["mood"] == ["dark", "calm", "sad"]
    rewrite_tags(path, mood=FieldTags(suggestions=["sad", "eerie"]))
    assert FLAC(path)["mood"] == ["dark", "sad", "eerie"]
    assert read_metadata(path).moods == ("dark",)


def test_labels_are_withdrawn_only_by_the_catalogue_that_wrote_them(path):
    edit_comments(path, genre="Rock")
    rewrite_tags(path, genre=["Rock", "Jazz"])
    assert rewrite_tags(path, catalogue_id="another", genre=[]) == {}
    assert rewrite_tags(path, genre=[]) == {"genre": FieldChange(removed=["Jazz"])}
    assert (FLAC(path)["genre"], "timbrel" in FLAC(path)) == (["Rock"], False)


def test_update_descriptor_never_replaces_the_value_of_a_person(path):
    edit_comments(path, bpm="fast", key="8A")
    bpm, key = DescriptorValue("120", False), DescriptorValue("C", False)
    assert rewrite_tags(path, bpm=bpm, key=key) == {}


def test_estimates_are_read_only_once_confirmed_or_edited(path):
    rewrite_tags(path, bpm=DescriptorValue("120", True), key=DescriptorValue("F#m", True))
    edit_comments(path, bpm="120.00", initialkey="11A")  # The same values.
    assert (read_metadata(path).bpm, read_metadata(path).key) == (0, "")
    edit_comments(path, bpm="60")
    changes = rewrite_tags(
        path, bpm=DescriptorValue("121", True), key=DescriptorValue("F#m", False)
    )
    assert changes == {"key": FieldChange(confirmed=["F#m"])}
    assert (read_metadata(path).bpm, read_metadata(path).key) == (60, "11A")


def test_read_metadata_ignores_an_invalid_provenance_field(path):
    edit_comments(path, genre="Jazz", timbrel=['{"suggested": 1}', "[" * 5000, "text"])
    assert read_metadata(path).genres == ("Jazz",)
