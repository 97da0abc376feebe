import tracemalloc

import numpy as np
import pytest

from tests.support.audio import make_silence, synthesise_music, write_audio
from timbrel.audio import excerpts
from timbrel.audio.container import AudioFile
from timbrel.audio.excerpts import EXCERPT_COUNT, TARGET_RMS, read_song_audio
from timbrel.feature.spectrum import PATCH_SPEC


def slice_excerpts(song):
    centres = (np.arange(EXCERPT_COUNT) + 0.5) / EXCERPT_COUNT * len(song)
    rows = np.stack(
        [
            song[round(centre - PATCH_SPEC.sample_count / 2) :][: PATCH_SPEC.sample_count]
            for centre in centres
        ]
    )
    return rows * TARGET_RMS / rows.std()


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".wv", ".aiff"])
@pytest.mark.parametrize("is_seekable", [True, False])
def test_read_song_audio_centres_on_fractions_of_the_duration(
    tmp_path, monkeypatch, suffix, is_seekable
):
    if not is_seekable:
        monkeypatch.setattr(AudioFile, "seek_to", lambda *_: False)
    song = synthesise_music(40)
    path = write_audio(tmp_path / f"a{suffix}", song)
    np.testing.assert_allclose(
        read_song_audio(path, PATCH_SPEC).excerpts, slice_excerpts(song), atol=1e-3
    )


@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".aac", ".opus", ".webm", ".flac", ".wav"])
def test_read_song_audio_decodes_only_the_excerpts(tmp_path, monkeypatch, suffix):
    path = write_audio(tmp_path / f"a{suffix}", synthesise_music(40))
    decode_frames, frame_durations = AudioFile.decode_frames, []

    def record_frames(*arguments):
        for frame in decode_frames(*arguments):
            frame_durations.append(frame.samples / frame.sample_rate)
            yield frame

    monkeypatch.setattr(AudioFile, "decode_frames", record_frames)
    assert len(read_song_audio(path, PATCH_SPEC).excerpts) == EXCERPT_COUNT
    assert sum(frame_durations) < EXCERPT_COUNT * (PATCH_SPEC.seconds + 1.5)


@pytest.mark.parametrize(("seconds", "excerpt_count"), [(2.6, 1), (4, 1), (6, 2), (12, 4), (19, 5)])
def test_read_song_audio_returns_fewer_rows_for_a_short_clip(tmp_path, seconds, excerpt_count):
    actual = read_song_audio(
        write_audio(tmp_path / "a.wav", synthesise_music(seconds)), PATCH_SPEC
    ).excerpts
    assert actual.shape == (excerpt_count, PATCH_SPEC.sample_count)
    assert actual.std() == pytest.approx(TARGET_RMS, rel=1e-3)


def test_read_song_audio_drops_one_silent_excerpt(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.concatenate([synthesise_music(32), make_silence(8)]))
    assert len(read_song_audio(path, PATCH_SPEC).excerpts) == EXCERPT_COUNT - 1


def test_read_song_audio_streams_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(AudioFile, "seek_to", lambda *_: False)
    monkeypatch.setattr(excerpts, "MAX_BUFFERED_SAMPLES", 20 * PATCH_SPEC.sample_count)
    # A crescendo, so that an excerpt's level tells where it came from.
    song = np.tile(synthesise_music(10), 90) * np.linspace(0.1, 1, 900 * 16_000, dtype=np.float32)
    path = write_audio(tmp_path / "a.wav", song)
    tracemalloc.start()
    try:
        actual = read_song_audio(path, PATCH_SPEC).excerpts
        assert tracemalloc.get_traced_memory()[1] < song.nbytes / 4
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(actual.std(axis=1), slice_excerpts(song).std(axis=1), atol=0.03)
