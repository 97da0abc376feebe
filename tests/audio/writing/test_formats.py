"""Each format's writer, checked by mutagen, FFmpeg and the bytes that must not change."""

import shutil
import struct
import zlib
from io import BytesIO
from itertools import pairwise

import mutagen
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mutagen.apev2 import APEv2
from mutagen.flac import FLAC, Picture
from mutagen.id3 import ID3
from mutagen.mp4 import MP4, MP4Cover, MP4FreeForm
from mutagen.ogg import OggPage

from tests.support.audio import synthesise_music, write_audio
from tests.support.errors import assert_raises_reason
from tests.support.tag_blocks import (
    build_ape,
    build_id3v1,
    build_id3v2,
    build_lyrics3v2,
    encode_syncsafe,
)
from tests.support.tag_writing import hash_decoded_audio, probe_tags, rewrite_tags
from timbrel import Reason, TimbrelError
from timbrel.audio.metadata import read_metadata
from timbrel.audio.writing.editing import DescriptorValue, FieldTags
from timbrel.audio.writing.id3v2 import Id3v2Block
from timbrel.audio.writing.splices import Splice, build_reverse_patches

SUFFIXES = (".mp3", ".flac", ".m4a", ".ogg", ".opus", ".aiff", ".wav", ".wv")
SAMPLES = [synthesise_music(0.3)] * 2
BINARY = bytes(range(256)) + b"\xff\xe0\xff\0\xff"
REPLACE_ROCK = FieldTags(["Jazz"], rejected=["rock"])


@pytest.fixture(scope="module")
def mpeg_frames(tmp_path_factory):
    path = tmp_path_factory.mktemp("frames") / "a.mp3"
    return write_audio(path, SAMPLES, options={"id3v2_version": "0"}).read_bytes()


def save_file(path, *parts):
    path.write_bytes(b"".join(parts))
    return path


def build_frame(frame_id, payload, *, version=3, flags=0):
    size = encode_syncsafe(len(payload)) if version == 4 else len(payload).to_bytes(len(frame_id))
    return frame_id + size + (b"" if version == 2 else flags.to_bytes(2)) + payload


def build_tag(body, *, version=3, flags=0):
    return b"ID3" + bytes([version, 0, flags]) + encode_syncsafe(len(body)) + body


def build_chunk(chunk_id, payload):
    return chunk_id + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)


def build_wav(*chunks, size=None):
    body = b"WAVE" + build_chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 8000, 1, 8))
    body += b"".join(chunks)
    return b"RIFF" + struct.pack("<I", len(body) if size is None else size) + body


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tag_editor_writes_fields_that_add_reads_back(suffix, tmp_path):
    path = write_audio(tmp_path / f"a{suffix}", SAMPLES, title="Tïtle", genre="Rock")
    audio = hash_decoded_audio(path)
    fields = {
        "genre": FieldTags(["Jazz", "R&B/Soul"], ["rock"], ["bebop"]),
        "mood": ["calm", "静か"],
        "instrument": ["piano", "cello"],
        "timbrel_energy": ["high"],
        "bpm": DescriptorValue("122", is_estimate=False),
        "key": DescriptorValue("F#m", is_estimate=True),
    }
    rewrite_tags(path, **fields)
    metadata = read_metadata(path)
    assert (metadata.genres, metadata.moods) == (("Jazz", "R&B/Soul"), ("calm", "静か"))
    assert metadata.custom_tags == {"instrument": ["piano", "cello"], "timbrel_energy": ["high"]}
    assert (metadata.title, metadata.bpm, metadata.key) == ("Tïtle", 122, "")
    assert hash_decoded_audio(path) == audio
    assert rewrite_tags(path, **fields) == {}


@pytest.mark.tools
@pytest.mark.tools
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tag_editor_writes_joined_values_that_ffprobe_reads(suffix, tmp_path):
    path = write_audio(tmp_path / f"a{suffix}", SAMPLES, genre="Rock")
    rewrite_tags(path, join=True, genre=FieldTags(["Jazz"], ["rock"], ["bebop"]), vocal=["choir"])
    tags = probe_tags(path)
    assert tags["genre"] == "Jazz; bebop"
    assert suffix == ".wav" or tags["vocal"] == "choir"  # FFmpeg reads only a WAV's INFO.


@pytest.mark.parametrize(
    ("suffix", "keys"),
    [
        (".mp3", ("TCON", "TMOO", "TXXX:INSTRUMENT", "TBPM", "TKEY")),
        (".flac", ("genre", "mood", "instrument", "bpm", "initialkey")),
        (".wv", ("Genre", "Mood", "INSTRUMENT", "BPM", "INITIALKEY")),
        (".m4a", ("©gen", "MOOD", "INSTRUMENT", "tmpo", "initialkey")),
    ],
)
def test_tag_editor_uses_standard_names_and_native_multiple_values(suffix, keys, tmp_path):
    path = write_audio(tmp_path / f"a{suffix}", SAMPLES)
    bpm, key = DescriptorValue("98", True), DescriptorValue("Bb", True)
    rewrite_tags(path, genre=["a", "b"], mood=["c", "d"], instrument=["e", "f"], bpm=bpm, key=key)
    tags = mutagen.File(path).tags
    values = [tags.get(key) or tags[f"----:com.apple.iTunes:{key}"] for key in keys]
    texts = [[v.decode() if isinstance(v, bytes) else str(v) for v in value] for value in values]
    assert texts == [["a", "b"], ["c", "d"], ["e", "f"], ["98"], ["Bb"]]


def test_tag_editor_round_trips_every_real_file(shared_data, tmp_path):
    unsupported = set()
    for source in sorted((shared_data / "formats").glob("*/**/*.*")):
        path = shutil.copyfile(source, tmp_path / "copy")
        try:
            before = read_metadata(path)
        except TimbrelError:
            continue
        try:
            rewrite_tags(path, genre=FieldTags(["Jazz"], before.genres, ["bebop"]), era=["80s"])
        except TimbrelError as error:
            unsupported.add((source.name[:7], error.reason))
            continue
        after = read_metadata(path)
        assert (after.genres, after.custom_tags) == (("Jazz",), {"era": ["80s"]}), source
        assert (after.artist, after.title, after.bpm) == (before.artist, before.title, before.bpm)
    # DSF, and two FLAC streams that have no metadata blocks.
    assert unsupported == {
        (name, Reason.TAG_FORMAT_UNSUPPORTED) for name in ("full.ds", "10 - fi", "11 - fi")
    }


@pytest.mark.parametrize("version", [2, 3, 4])
def test_id3v2_keeps_its_version_and_every_other_frame(version, mpeg_frames, tmp_path):
    size = 3 if version == 2 else 4
    frames = [
        build_frame(frame_id[:size], payload, version=version)
        for frame_id, payload in (
            (b"GEOB", b"\0application/octet-stream\0\0Serato Markers2\0" + BINARY),
            (b"GEOB", b"\0application/octet-stream\0\0Serato Markers2\0duplicate"),
            (b"PRIV", b"TRAKTOR4\0" + BINARY),
            (b"XYZW", BINARY),
            (b"TALB", b"\x09no such encoding"),
            (b"TXXX", b"\1\xff\xfe\0\xd8"),
            (b"TPE2", b""),
        )
    ]
    genre = build_frame(b"TCON"[:size], b"\0(17)(13)", version=version)
    body = b"".join(frames[:3]) + genre + b"".join(frames[3:]) + bytes(50)
    path = save_file(tmp_path / "a.mp3", build_tag(body, version=version), mpeg_frames)
    rewrite_tags(path, genre=REPLACE_ROCK, mood=["calm", "süß"])
    content, tags = path.read_bytes(), ID3(path, translate=False)
    assert content[3] == version
    assert b"".join(frames[:3]) in content
    assert content.endswith(b"".join(frames[3:]) + bytes(50) + mpeg_frames)
    if version == 4:
        assert (tags["TCON"].text, tags["TMOO"].text) == (["Pop", "Jazz"], ["calm", "süß"])
    else:
        assert (tags["TCON"].text, tags["TXXX:MOOD"].text) == (["Pop; Jazz"], ["calm; süß"])


GENRE_FRAME = build_frame(b"TCON", b"\0Rock")
PRIVATE_FRAME = build_frame(b"PRIV", b"owner\0" + BINARY)
STUFFED_FRAME = PRIVATE_FRAME.replace(b"\xff", b"\xff\0")
COMPRESSED_FRAME = build_frame(b"TCON", (5).to_bytes(4) + zlib.compress(b"\0Rock"), flags=0x80)
IRREGULAR_TAGS = {
    "unsynchronised": build_tag(STUFFED_FRAME + GENRE_FRAME, flags=0x80),
    "false unsynchronisation flag": build_tag(PRIVATE_FRAME + GENRE_FRAME, flags=0x80),
    "extended header": build_tag(b"\0\0\0\6" + bytes(6) + GENRE_FRAME + PRIVATE_FRAME, flags=0x40),
    "ID3v2.4 with plain sizes": build_tag(PRIVATE_FRAME + GENRE_FRAME + bytes(9), version=4),
    "compressed genre": build_tag(COMPRESSED_FRAME + PRIVATE_FRAME),
    "truncated last frame": build_tag(GENRE_FRAME + PRIVATE_FRAME + b"APIC\0\1\0\0\0\0short"),
    "two tags": build_tag(PRIVATE_FRAME) + build_id3v2(has_footer=True, TCON=b"Rock"),
}


@pytest.mark.parametrize("name", IRREGULAR_TAGS)
def test_id3v2_edits_irregular_tags(name, mpeg_frames, tmp_path):
    path = save_file(tmp_path / "a.mp3", IRREGULAR_TAGS[name], mpeg_frames)
    assert read_metadata(path).genres == ("Rock",)
    rewrite_tags(path, genre=REPLACE_ROCK, mood=["静か"])
    assert (read_metadata(path).genres, read_metadata(path).moods) == (("Jazz",), ("静か",))
    assert ID3(path)["PRIV:owner:" + BINARY.decode("latin-1")].data == BINARY
    assert b"Rock" not in path.read_bytes()


@given(version=st.sampled_from([2, 3, 4]), parts=st.lists(st.binary(max_size=12), max_size=6))
def test_id3v2_serialises_any_unedited_body_unchanged(version, parts):
    content = build_tag(GENRE_FRAME.join(parts), version=version)
    assert Id3v2Block(content).serialise() == content


def test_id3v2_keeps_the_bytes_of_a_legacy_encoding(mpeg_frames, tmp_path):
    genre = "Шансон".encode("cp1251")
    path = save_file(tmp_path / "a.mp3", build_id3v2(3, TCON=genre), mpeg_frames)
    rewrite_tags(path, genre=["Jazz"])
    assert b"\0" + genre + b"; Jazz" in path.read_bytes()


def test_id3v2_repeats_the_id3v1_fields_that_a_new_tag_would_hide(mpeg_frames, tmp_path):
    id3v1 = build_id3v1(b"T\xeftle", b"Artist", b"Short", b"1999", genre=17)
    path = save_file(tmp_path / "a.mp3", mpeg_frames, build_ape(Album=b"Complete"), id3v1)
    rewrite_tags(path, mood=["calm"])
    tags = {key: str(frame) for key, frame in ID3(path, load_v1=False).items()}
    del tags["TXXX:TIMBREL"]
    assert tags == {
        "TIT2": "Tïtle",
        "TPE1": "Artist",
        "TDRC": "1999",
        "TCON": "Rock",
        "TMOO": "calm",
    }
    assert path.read_bytes().endswith(id3v1)


def test_tag_editor_removes_a_rejected_value_from_every_block(mpeg_frames, tmp_path):
    lyrics, extension = build_lyrics3v2(b"la la"), b"TAG+" + bytes(181) + b"Rock".ljust(42, b"\0")
    path = save_file(
        tmp_path / "a.mp3",
        build_id3v2(3, TCON=b"Rock, Pop", TXXX=b"Style\0rock"),
        mpeg_frames,
        build_ape(Genre=b"ROCK\0Pop", MP3GAIN_UNDO=b"+003,+003,N"),
        lyrics,
        extension,
        build_id3v1(b"title", genre=17),
    )
    assert rewrite_tags(path, genre=FieldTags(rejected=["rock"]))["genre"].removed == ["Rock"]
    assert path.read_bytes() == b"".join([
        build_id3v2(3, TCON=b"Pop"),
        mpeg_frames,
        build_ape(Genre=b"Pop", MP3GAIN_UNDO=b"+003,+003,N"),
        lyrics,
        b"TAG+" + bytes(223),
        build_id3v1(b"title"),
    ])  # fmt: skip


def test_flac_keeps_its_other_blocks_and_a_leading_id3_tag(tmp_path):
    path = write_audio(tmp_path / "a.flac", SAMPLES, genre="Rock", SERATO_MARKERS_V2="YXBw\nbGlj")
    flac, picture = FLAC(path), Picture()
    picture.data = BINARY
    flac.add_picture(picture)
    flac.save()
    save_file(path, build_id3v2(3, TCON=b"Rock", TIT2=b"title"), path.read_bytes())
    rewrite_tags(path, genre=REPLACE_ROCK)
    flac = FLAC(path)
    assert path.read_bytes().startswith(build_id3v2(3, TIT2=b"title") + b"fLaC")
    assert (flac["genre"], flac["serato_markers_v2"]) == (["Jazz"], ["YXBw\nbGlj"])
    assert flac.pictures[0].data == BINARY


def test_wavpack_gains_an_ape_tag_before_its_id3v1_tag(tmp_path):
    path = write_audio(tmp_path / "a.wv", SAMPLES)
    APEv2(path).delete()
    save_file(path, path.read_bytes(), build_id3v1(b"title", genre=13))
    rewrite_tags(path, genre=["Jazz"])
    assert list(APEv2(path)["Genre"]) == ["Pop", "Jazz"]
    assert path.read_bytes().endswith(build_id3v1(b"title", genre=13))


@pytest.mark.parametrize("flags", ["faststart", "frag_keyframe+empty_moov", "use_metadata_tags"])
def test_mp4_keeps_its_atoms_and_shifts_its_offsets(flags, tmp_path):
    path = write_audio(tmp_path / "a.m4a", SAMPLES, options={"movflags": flags})
    audio, file = hash_decoded_audio(path), MP4(path)
    others = {"----:com.serato.dj:markersv2": [MP4FreeForm(BINARY, 0)], "covr": [MP4Cover(BINARY)]}
    file.update(others | {"©gen": ["Rock"], "tmpo": [0]})
    file.save()
    rewrite_tags(path, genre=REPLACE_ROCK, bpm=DescriptorValue("120", True))
    tags = MP4(path).tags
    assert {key: tags[key] for key in others} == others
    assert (tags["©gen"], tags["tmpo"]) == (["Jazz"], [120])
    assert hash_decoded_audio(path) == audio


def test_mp4_shifts_the_offsets_of_its_fragment_index(tmp_path):
    path = write_audio(
        tmp_path / "a.m4a", SAMPLES, options={"movflags": "frag_keyframe+empty_moov"}
    )
    rewrite_tags(path, genre=["Jazz"])
    content = path.read_bytes()
    (offset,) = struct.unpack_from(">Q", content, content.rindex(b"tfra") + 28)
    assert content[offset + 4 : offset + 8] == b"moof"


@pytest.mark.parametrize("suffix", [".ogg", ".opus"])
def test_ogg_renumbers_its_pages_when_the_comments_need_more(suffix, tmp_path):
    path = write_audio(tmp_path / f"a{suffix}", SAMPLES)
    audio, tags = hash_decoded_audio(path), [f"{index:x<250}" for index in range(140)]
    for field_tags in (FieldTags(tags), FieldTags(tags[:1])):
        rewrite_tags(path, mood=field_tags)
        file, pages = BytesIO(content := path.read_bytes()), []
        while file.tell() < len(content):
            pages.append(OggPage(file))
        assert all(right.sequence == left.sequence + 1 for left, right in pairwise(pages))
        assert b"".join(page.write() for page in pages) == content  # The checksums are right.
        assert mutagen.File(path)["mood"] == field_tags.labels
        assert hash_decoded_audio(path) == audio


DATA, BEXT = build_chunk(b"data", BINARY * 9), build_chunk(b"bext", bytes(602))
INFO = build_chunk(
    b"LIST", b"INFO" + build_chunk(b"IGNR", b"Rock\0") + build_chunk(b"INAM", b"t\0")
)
WAV_FILES = {
    "INFO and cue points": build_wav(INFO, DATA, build_chunk(b"cue ", bytes(4))),
    "broadcast": build_wav(BEXT, DATA),
    "no final pad byte": build_wav(DATA[:-1]),
    "streamed": build_wav(b"data\xff\xff\xff\xff" + BINARY * 9, size=0xFFFFFFFF),
    "truncated": build_wav(DATA)[:-100],
    "ID3 beyond the form": build_wav(DATA) + build_chunk(b"id3 ", build_id3v2(3, TCON=b"Rock")),
}


@pytest.mark.parametrize("name", WAV_FILES)
def test_wav_gains_tags_without_a_change_to_its_audio(name, tmp_path):
    path = save_file(tmp_path / "a.wav", WAV_FILES[name])
    audio = hash_decoded_audio(path)
    rewrite_tags(path, genre=REPLACE_ROCK)
    content = path.read_bytes()
    assert mutagen.File(path)["TCON"].text == ["Jazz"]
    assert b"Rock" not in content
    assert (b"IGNR\5\0\0\0Jazz\0" in content) == (name in ("INFO and cue points", "broadcast"))
    assert hash_decoded_audio(path) == audio


def test_verify_file_refuses_a_rejected_value_that_cannot_be_removed(mpeg_frames, tmp_path):
    oversized_frame = b"TCON\0\0\1\0\0\0\0Rock"
    path = save_file(tmp_path / "a.mp3", build_tag(GENRE_FRAME + oversized_frame), mpeg_frames)
    with assert_raises_reason(Reason.WRITE_NOT_VERIFIED, "would keep the genre 'Rock'"):
        rewrite_tags(path, genre=REPLACE_ROCK)


def test_verify_file_refuses_changed_audio(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "a.m4a", SAMPLES, options={"movflags": "faststart"})
    monkeypatch.setattr("timbrel.audio.writing.mp4._shift_offsets", lambda *_: None)
    with assert_raises_reason(Reason.WRITE_NOT_VERIFIED, "same audio"):
        rewrite_tags(path, genre=["Jazz"])


def test_build_reverse_patches_stores_no_unchanged_picture(tmp_path):
    picture = synthesise_music(1).tobytes() + bytes(reversed(synthesise_music(8, seed=1).tobytes()))
    path = save_file(tmp_path / "a", b"old" + picture)
    with path.open("rb") as file:
        (patch,) = build_reverse_patches(
            file, [Splice(range(len(picture) + 3), b"newer" + picture)]
        )
    assert len(patch.delta) < 500
