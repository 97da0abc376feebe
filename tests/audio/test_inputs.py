"""Real-world audio inputs: each gets the tags of its music, or an error with a specific reason."""

import csv
import os
import socket
import struct

import av
import numpy as np
import pytest

from tests.support.audio import (
    make_silence,
    remux_with_timestamps,
    synthesise_music,
    write_audio,
    write_old_variable_block_flac,
    write_picture,
)
from tests.support.errors import assert_raises_reason
from tests.support.features import BUILT_IN_IDS, SETTINGS, compute_max_abs_error, extract_msd_tags
from timbrel.audio.container import AudioFile, open_audio
from timbrel.audio.excerpts import read_song_audio
from timbrel.audio.metadata import read_metadata
from timbrel.audio.samples import SampleReader
from timbrel.common.core import feature_ids as ids
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.feature.analysis import analyse_file, analyse_segments
from timbrel.feature.spectrum import PATCH_SPEC
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendUploadRequest
from timbrel.v1.song_pb2 import FileChunk

SECONDS = 22  # Long enough to be read by seeking.
SEED = 2  # Music whose tags are stable when a codec's delay shifts the excerpts.
LOSSLESS_TOLERANCE, LOSSY_TOLERANCE = 0.02, 0.08
FLAC_SAMPLE_COUNT_OFFSET = 22  # Of the low 32 bits of STREAMINFO's total sample count.


@pytest.fixture(scope="module")
def song():
    return synthesise_music(SECONDS, seed=SEED)


@pytest.fixture(scope="module")
def expected(song, tmp_path_factory):
    return extract_msd_tags(write_audio(tmp_path_factory.mktemp("song") / "a.wav", song))


def rewrite_file(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def test_analyse_file_separates_different_music(tmp_path, expected):
    assert (
        compute_max_abs_error(
            extract_msd_tags(write_audio(tmp_path / "a.wav", synthesise_music(SECONDS, seed=1))),
            expected,
        )
        > 2 * LOSSY_TOLERANCE
    )


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "channels"),
    [
        (".mp3", None, 44_100, 2),
        (".m4a", None, 32_000, 1),
        (".aac", None, 32_000, 1),
        (".m4a", "alac", 44_100, 2),
        (".flac", None, 96_000, 1),
        (".flac", None, 16_000, 8),
        (".ogg", None, 44_100, 2),
        (".opus", None, 48_000, 1),
        (".webm", None, 48_000, 2),
        (".wav", "pcm_s24le", 192_000, 1),
        (".wav", "pcm_f32le", 22_050, 6),
        (".aiff", None, 22_050, 3),
        (".wv", None, 22_050, 2),
        (".wma", None, 44_100, 2),
    ],
)
def test_analyse_file_is_insensitive_to_the_format(
    tmp_path, expected, suffix, codec, rate, channels
):
    samples = np.tile(synthesise_music(SECONDS, seed=SEED, rate=rate), (channels, 1))
    path = write_audio(tmp_path / f"a{suffix}", samples, rate=rate, codec=codec)
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSY_TOLERANCE


def test_analyse_file_keeps_the_top_tag_at_8_khz(tmp_path, song, expected):
    spectrum = np.fft.rfft(song)[: len(song) // 4 + 1]
    path = write_audio(tmp_path / "a.wav", np.fft.irfft(spectrum) / 2, rate=8000)
    assert expected.argmax() in np.argsort(-extract_msd_tags(path))[:3]


def test_analyse_file_is_insensitive_to_gain(tmp_path, song, expected):
    assert (
        compute_max_abs_error(
            extract_msd_tags(write_audio(tmp_path / "a.flac", song / 10)), expected
        )
        < LOSSLESS_TOLERANCE
    )


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".m4a"])
def test_analyse_file_ignores_the_file_name(tmp_path, song, suffix):
    path = write_audio(tmp_path / f"a{suffix}", song[:64_000])
    tags, metadata = extract_msd_tags(path), read_metadata(path)
    names = [
        "a.wav",
        "a.jpg",
        "a.m3u8",
        "a.txt",
        "bare",
        "é 日本\n%d.mp3",
        "concat:a|b",
        b"\xff\xfe",
    ]
    for name in names:
        path = path.rename(tmp_path / os.fsdecode(name))
        assert compute_max_abs_error(extract_msd_tags(path), tags) == 0
        assert read_metadata(path) == metadata


def test_analyse_file_skips_a_leading_picture_stream(tmp_path, song, expected):
    path = write_audio(tmp_path / "a.mp4", song, codec="alac", video=True)
    with av.open(str(path)) as container:
        assert container.streams[0].type == "video"
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE


def test_decode_frames_keeps_the_end_padding_of_an_m4a(tmp_path, song):
    with open_audio(write_audio(tmp_path / "a.m4a", song[:64_100])) as audio:
        assert sum(frame.samples for frame in audio.decode_frames()) == 63 * 1024


def test_analyse_file_reads_an_m4a_index_at_either_end(tmp_path, song, expected):
    for flags, index_first in (("faststart", True), ("0", False)):
        path = write_audio(tmp_path / "a.m4a", song, codec="alac", options={"movflags": flags})
        assert (path.read_bytes().find(b"moov") < 100) == index_first
        assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE


@pytest.mark.parametrize("declared_length", [0, 16_000, 16_000 * 600, 2**32 - 1])
def test_analyse_file_ignores_a_wrong_flac_length(tmp_path, song, expected, declared_length):
    path = write_audio(tmp_path / "a.flac", song)
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, FLAC_SAMPLE_COUNT_OFFSET, declared_length)
    path.write_bytes(content)
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE
    assert read_metadata(path).audio_hash


@pytest.mark.parametrize("declared_length", [0, 2**30, 2**32 - 1])
def test_analyse_file_ignores_a_wrong_wav_length(tmp_path, song, expected, declared_length):
    path = write_audio(tmp_path / "a.wav", song)
    offset = path.read_bytes().index(b"data") + 4
    rewrite_file(
        path,
        lambda content: (
            content[:offset] + struct.pack("<I", declared_length) + content[offset + 4 :]
        ),
    )
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE


@pytest.mark.parametrize("rates", [(32_000, 160_000), (160_000, 32_000)])
def test_analyse_file_reads_vbr_without_a_xing_header(tmp_path, song, expected, rates):
    headerless_options = {"write_xing": "0", "id3v2_version": "0"}
    parts = [
        write_audio(
            tmp_path / "part.mp3", part, options=headerless_options, bit_rate=rate
        ).read_bytes()
        for part, rate in zip(np.split(song, [104_000]), rates, strict=True)
    ]
    (path := tmp_path / "a.mp3").write_bytes(b"".join(parts))
    with av.open(str(path)) as container:
        assert abs(container.duration / av.time_base - SECONDS) > 5
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSY_TOLERANCE


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".aac", ".opus"])
def test_analyse_file_tolerates_damage_and_trailing_junk(tmp_path, song, suffix):
    path = write_audio(tmp_path / f"a{suffix}", song)
    intact, content = extract_msd_tags(path), path.read_bytes()
    junk, middle = np.random.default_rng(0).bytes(20_000), len(content) // 2
    for damaged in (content[:middle] + junk[:200] + content[middle + 200 :], content + junk):
        path.write_bytes(damaged)
        assert compute_max_abs_error(extract_msd_tags(path), intact) < LOSSY_TOLERANCE


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".wav", ".opus", ".webm", ".m4a", ".wv"])
def test_analyse_file_reads_a_truncated_file(tmp_path, song, suffix):
    options = {"movflags": "faststart"} if suffix == ".m4a" else None
    full_path = write_audio(tmp_path / f"a{suffix}", np.tile(song, 2), options=options)
    half_path = write_audio(tmp_path / f"b{suffix}", song, options=options)
    assert (
        compute_max_abs_error(
            extract_msd_tags(rewrite_file(full_path, lambda content: content[: len(content) // 2])),
            extract_msd_tags(half_path),
        )
        < LOSSY_TOLERANCE
    )


@pytest.mark.parametrize(
    ("suffix", "rate"), [(".mp3", 44_100), (".aac", 32_000), (".opus", 48_000)]
)
def test_analyse_file_follows_a_rate_and_channel_change(tmp_path, song, expected, suffix, rate):
    change_seconds = 6.5  # Between excerpts.
    remainder = np.tile(
        synthesise_music(SECONDS, seed=SEED, rate=rate)[int(change_seconds * rate) :], (2, 1)
    )
    second = write_audio(tmp_path / f"b{suffix}", remainder, rate=rate).read_bytes()
    path = write_audio(tmp_path / f"a{suffix}", song[: int(change_seconds * 16_000)])
    assert (
        compute_max_abs_error(
            extract_msd_tags(rewrite_file(path, lambda first: first + second)), expected
        )
        < LOSSY_TOLERANCE
    )


@pytest.mark.parametrize("suffix", [".mka", ".mp4"])
@pytest.mark.parametrize("jump_seconds", [60, 30_000, 100_000])
def test_analyse_file_ignores_a_timestamp_jump(tmp_path, song, expected, suffix, jump_seconds):
    source = write_audio(tmp_path / "a.m4a", song, codec="alac")
    path = tmp_path / f"b{suffix}"
    remux_with_timestamps(source, path, lambda seconds: seconds + jump_seconds * (seconds > 9))
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE
    assert read_metadata(path).audio_hash == read_metadata(source).audio_hash
    *_, last_segment = analyse_segments(path, [ids.TIMBRE], 11, SETTINGS)
    assert last_segment.end == SECONDS


@pytest.mark.parametrize("first_seconds", [21, 30, 39])
def test_read_song_audio_covers_timestamps_that_restart(tmp_path, first_seconds):
    # A crescendo, so that an excerpt's level identifies its position.
    samples = np.tile(synthesise_music(10), 6) * np.linspace(0.1, 1, 60 * 16_000)
    parts = np.split(samples, [first_seconds * 16_000])
    content = b"".join(write_audio(tmp_path / "part.flac", part).read_bytes() for part in parts)
    (path := tmp_path / "joined.flac").write_bytes(content)
    reference = read_song_audio(write_audio(tmp_path / "a.flac", samples), PATCH_SPEC).excerpts
    levels = read_song_audio(path, PATCH_SPEC).excerpts.std(axis=1)
    np.testing.assert_allclose(levels, reference.std(axis=1), atol=0.005)


def test_analyse_file_reads_old_variable_block_flac(tmp_path, song, expected):
    path = write_old_variable_block_flac(tmp_path / "a.flac", song, (4096, 1024, 2048))
    with open_audio(path) as audio:
        last_timestamp = max(packet.pts for packet in audio.read_packets())
        assert audio.convert_timestamp(last_timestamp) > limits.MAX_AUDIO_SECONDS
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSLESS_TOLERANCE
    assert read_metadata(path).audio_hash


@pytest.mark.parametrize(
    ("gains", "offsets"),
    [([1], [0.1]), ([1], [-0.02]), ([1, 1], [0.3, -0.3]), ([1, -1], [0.3, 0.3])],
)
@pytest.mark.parametrize("seconds", [7, SECONDS])
def test_analyse_file_ignores_a_dc_offset(tmp_path, gains, offsets, seconds):
    music = np.outer(gains, synthesise_music(seconds, seed=SEED, rate=22_050) / 5)
    centred_tags, offset_tags = (
        extract_msd_tags(write_audio(tmp_path / "a.wav", samples, rate=22_050))
        for samples in (music, music + np.array(offsets)[:, None])
    )
    assert compute_max_abs_error(offset_tags, centred_tags) < LOSSLESS_TOLERANCE


def test_analyse_file_rejects_a_resampled_constant_as_silent(tmp_path):
    path = write_audio(tmp_path / "a.wav", make_silence(4, rate=44_100) + 0.5, rate=44_100)
    with assert_raises_reason(Reason.AUDIO_SILENT):
        extract_msd_tags(path)


def test_recommend_reports_an_empty_file_by_path_upload_and_bytes(client, tmp_path):
    (path := tmp_path / "a.mp3").touch()
    service = client.services.recommend
    for recommend, argument in (
        (client.recommend, path),
        (service.recommend_upload, [RecommendUploadRequest(chunk=FileChunk())]),
        (service.recommend, RecommendRequest(audio=b"")),
    ):
        with assert_raises_reason(Reason.AUDIO_EMPTY, "is empty"):
            recommend(argument)


def test_analyse_file_downmixes_an_inverted_channel(tmp_path, song, expected):
    assert (
        compute_max_abs_error(
            extract_msd_tags(write_audio(tmp_path / "a.flac", [song, -song])), expected
        )
        < LOSSLESS_TOLERANCE
    )


@pytest.mark.parametrize(("before", "after"), [(60.16, 0), (0, 100), (300.8, 200)])
def test_analyse_file_skips_long_silence(tmp_path, song, expected, before, after):
    samples = np.concatenate([make_silence(before), song, make_silence(after)])
    samples += np.random.default_rng(0).normal(0, 2e-4, len(samples)) * (samples == 0)
    assert (
        compute_max_abs_error(extract_msd_tags(write_audio(tmp_path / "a.wav", samples)), expected)
        < LOSSY_TOLERANCE
    )


def test_analyse_file_zeroes_non_finite_samples(tmp_path, song, expected):
    samples = song.copy()
    samples[[30_000, 100_000, 170_000, 240_000]] = np.nan, np.inf, -np.inf, 3e38
    path = write_audio(tmp_path / "a.wav", samples, codec="pcm_f32le")
    assert all(
        np.isfinite(vector).all() for vector in analyse_file(path, BUILT_IN_IDS, SETTINGS).values()
    )
    assert compute_max_abs_error(extract_msd_tags(path), expected) < LOSSY_TOLERANCE


@pytest.mark.parametrize("value", [0, 0.5, np.nan])
@pytest.mark.parametrize("seconds", [4, 30])
def test_analyse_file_rejects_silence(tmp_path, value, seconds):
    path = write_audio(tmp_path / "a.wav", make_silence(seconds) + value, codec="pcm_f32le")
    with assert_raises_reason(Reason.AUDIO_SILENT):
        extract_msd_tags(path)


def test_analyse_file_enforces_the_minimum_duration(tmp_path, song):
    minimum_count = int(limits.MIN_AUDIO_SECONDS * 16_000)
    assert extract_msd_tags(write_audio(tmp_path / "a.wav", song[:minimum_count])).max() > 0.1
    path = write_audio(tmp_path / "a.wav", song[: minimum_count - 200])
    with assert_raises_reason(Reason.AUDIO_TOO_SHORT):
        extract_msd_tags(path)


@pytest.mark.parametrize("read", [extract_msd_tags, read_metadata])
def test_open_audio_names_the_reason_for_non_audio(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "text.flac").write_text("Not music.\n" * 500)
    (tmp_path / "noise.mp3").write_bytes(np.random.default_rng(0).bytes(200_000))
    write_picture(tmp_path / "picture.mp4")
    with (tmp_path / "huge.wav").open("wb") as huge:
        huge.truncate(limits.MAX_AUDIO_BYTES + 1)
    reasons = {
        Reason.AUDIO_UNREADABLE: ["missing.mp3", ".", "pipe", os.devnull, "nul\0"],
        Reason.AUDIO_EMPTY: ["empty.mp3"],
        Reason.NOT_AUDIO: ["text.flac", "noise.mp3"],
        Reason.NO_AUDIO_STREAM: ["picture.mp4"],
        Reason.AUDIO_TOO_LARGE: ["huge.wav"],
    }
    for reason, names in reasons.items():
        for name in names:
            with assert_raises_reason(reason) as exception_info:
                read(tmp_path / name)
            assert str(tmp_path) not in exception_info.value.message


@pytest.mark.parametrize("read", [extract_msd_tags, read_metadata])
def test_measure_duration_rejects_a_day_of_audio(tmp_path, monkeypatch, read):
    path = write_audio(tmp_path / "a.wav", make_silence(1, rate=8000), rate=8000, codec="pcm_u8")
    offset, size = path.read_bytes().index(b"data") + 4, 8000 * 24 * 3600
    with rewrite_file(path, lambda content: content[:offset] + struct.pack("<I", size)).open(
        "r+b"
    ) as file:
        file.truncate(offset + 4 + size)
    decode_frames, decoded_sample_counts = AudioFile.decode_frames, []

    def record_frames(*arguments):
        for frame in decode_frames(*arguments):
            decoded_sample_counts.append(frame.samples)
            yield frame

    monkeypatch.setattr(AudioFile, "decode_frames", record_frames)
    with assert_raises_reason(Reason.AUDIO_TOO_LONG):
        read(path)
    assert sum(decoded_sample_counts) < 8000 * 120


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile '{target}'\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n",
        "[playlist]\nFile1={target}\n",
    ],
)
def test_open_audio_rejects_a_playlist_and_opens_nothing(tmp_path, monkeypatch, song, playlist):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "real.mp3", song[:64_000])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in ("real.mp3", f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp3"):
            (path := tmp_path / "list.m3u8").write_text(playlist.format(target=target))
            with assert_raises_reason(Reason.NOT_AUDIO):
                extract_msd_tags(path)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".m4a", ".wav", ".opus", ".webm", ".aiff"])
def test_analyse_file_returns_features_or_a_reason_for_corrupt_bytes(tmp_path, song, suffix):
    path = write_audio(tmp_path / f"a{suffix}", song[:64_000])
    content = np.frombuffer(path.read_bytes(), np.uint8)
    generator = np.random.default_rng(0)
    for _ in range(15):
        damaged = content.copy()
        damaged[generator.integers(-600, 120, 4)] = generator.integers(256, size=4)
        path.write_bytes(damaged.tobytes())
        assert isinstance(get_failure_reason(path), Reason | None)


def get_failure_reason(path):
    """Return None if the file gets features, or else the reason."""
    try:
        read_metadata(path)
        features = analyse_file(path, [ids.TIMBRE, ids.MSD_TAGS], SETTINGS)
    except TimbrelError as error:
        return error.reason
    assert all(np.isfinite(vector).all() for vector in features.values())
    return None


def measure_peak(path):
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt")
        frames = (
            resampled
            for frame in container.decode(audio=0)
            for resampled in resampler.resample(frame)
        )
        return max(np.abs(frame.to_ndarray()).max() for frame in frames)


def test_analyse_file_agrees_on_a_transcoded_real_track(tmp_path, shared_data):
    path = shared_data / "tracks" / "corncob.mp3"
    with open_audio(path) as audio:
        samples = SampleReader(audio.decode_frames(), 48_000).read_samples(60 * 48_000)
    expected = extract_msd_tags(path)
    for suffix in (".flac", ".m4a", ".opus"):
        copy = write_audio(tmp_path / f"a{suffix}", samples / 10, rate=48_000)
        assert compute_max_abs_error(extract_msd_tags(copy), expected) < LOSSY_TOLERANCE


def test_analyse_file_reads_real_format_variants(shared_data):
    with (shared_data / "formats" / "manifest.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    assert len(rows) == 77
    for row in rows:
        path = shared_data / "formats" / row["path"]
        reason = get_failure_reason(path)
        if reason and row["ffmpeg"] == "ok" and float(row["ffmpeg_seconds"]) >= 3:
            assert reason == Reason.AUDIO_SILENT, path
            assert measure_peak(path) < 1e-3, path
