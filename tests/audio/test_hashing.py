from unittest.mock import Mock

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings, strategies

from tests.support.audio import FORMATS, synthesise_music, write_audio
from tests.support.tag_blocks import build_ape, build_id3v1, build_id3v2, build_lyrics3v2
from timbrel.audio import hashing
from timbrel.audio.excerpts import read_song_audio
from timbrel.audio.metadata import read_metadata
from timbrel.feature.spectrum import PATCH_SPEC

# Random bytes contain false frame headers, as a real picture does.
PICTURE = b"image/png\0\3\0" + np.random.default_rng(0).bytes(1_200_000)
GAPLESS_COMMENT = b"engiTunSMPB\0 00000000 00000840 000001C0 000000000000A000"
LEADING_BLOCKS = [
    build_id3v2(2, TT2=b"title"),
    build_id3v2(3, TIT2=b"title", APIC=PICTURE),
    build_id3v2(3, COMM=GAPLESS_COMMENT),
    build_id3v2(4, has_footer=True, TIT2=b"title"),
    build_id3v2(3, TIT2=b"title") + bytes(300) + build_id3v2(4, TIT2=b"after padding"),
    build_ape(Title=b"title"),
]
TRAILING_BLOCKS = [
    build_id3v1(b"title"),
    build_id3v1(b"+ title"),
    b"TAG+".ljust(227, b"x") + build_id3v1(b"title"),
    b"EXT".ljust(128, b"x") + build_id3v1(b"title"),
    build_id3v2(4, has_footer=True, TIT2=b"title"),
    build_ape(Title=b"title"),
    build_ape(Title=b"TAG".ljust(128 - 32)),  # Imitates ID3v1, before the 32-byte footer.
    build_ape(has_header=False, Title=b"title"),
    build_ape(1000, has_header=False, Title=b"title"),
    b"LYRICSBEGIN" + b"la " * 1700 + b"LYRICSEND",
    build_lyrics3v2(b"la " * 9000),
]


@pytest.fixture(scope="module")
def clip_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / f"a{request.param}"
    return write_audio(path, np.tile(synthesise_music(3), (2, 1)))


@pytest.mark.parametrize("clip_path", FORMATS, indirect=True)
@settings(max_examples=8)
@given(
    strategies.lists(strategies.sampled_from(range(len(LEADING_BLOCKS))), max_size=3),
    strategies.permutations(range(len(TRAILING_BLOCKS))),
    strategies.sampled_from([len(TRAILING_BLOCKS), 0, 1, 2, 3]),
)
def test_tag_blocks_change_neither_hash_nor_samples(clip_path, leading, trailing, trailing_count):
    prefix = b"".join(LEADING_BLOCKS[index] for index in leading)
    suffix = b"".join(TRAILING_BLOCKS[index] for index in trailing[:trailing_count])
    path = clip_path.with_name("tagged")
    path.write_bytes(prefix + clip_path.read_bytes() + suffix)
    assert read_metadata(path).audio_hash == read_metadata(clip_path).audio_hash
    actual, expected = (
        read_song_audio(source, PATCH_SPEC).excerpts for source in (path, clip_path)
    )
    np.testing.assert_array_equal(actual, expected)


def test_read_song_audio_ignores_an_itunsmpb_comment(tmp_path):
    options = {"write_xing": "0", "id3v2_version": "0"}
    path = write_audio(tmp_path / "a.mp3", synthesise_music(4), options=options)
    expected = read_song_audio(path, PATCH_SPEC).excerpts
    path.write_bytes(build_id3v2(3, COMM=GAPLESS_COMMENT) + path.read_bytes())
    np.testing.assert_array_equal(read_song_audio(path, PATCH_SPEC).excerpts, expected)


def test_audio_hash_depends_on_samples_and_sample_rate(tmp_path):
    song = synthesise_music(3)
    variants = [(song, 16_000), (np.append(song[:-1], 0.5), 16_000), (song, 8000)]
    paths = (write_audio(tmp_path / "a.wav", samples, rate=rate) for samples, rate in variants)
    assert len({read_metadata(path).audio_hash for path in paths}) == 3


def test_legacy_hash_includes_the_blocks_that_format_1_read_as_audio(tmp_path):
    options = {"write_xing": "0", "id3v2_version": "0"}
    path = write_audio(tmp_path / "a.mp3", synthesise_music(3), options=options)
    frames, lyrics = path.read_bytes(), build_lyrics3v2(b"la " * 50)
    path.write_bytes(frames + lyrics + build_id3v1(b"title"))
    metadata = read_metadata(path)
    assert metadata.audio_hash == xxhash.xxh3_128_hexdigest(b"16000 1" + frames)
    assert metadata.legacy_audio_hash == xxhash.xxh3_128_hexdigest(b"16000 1" + frames + lyrics)


def test_legacy_hash_costs_no_second_pass_for_ordinary_tags(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "a.mp3", synthesise_music(3), title="title")
    path.write_bytes(path.read_bytes() + build_ape(Title=b"title") + build_id3v1(b"title"))
    spy = Mock(wraps=hashing.iterate_chained_streams)
    monkeypatch.setattr(hashing, "iterate_chained_streams", spy)
    assert read_metadata(path).legacy_audio_hash == ""
    assert spy.call_count == 1
