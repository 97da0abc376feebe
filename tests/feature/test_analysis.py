from dataclasses import replace

import numpy as np
import pytest

from tests.support.audio import make_silence, synthesise_music, write_audio
from tests.support.errors import assert_raises_reason
from tests.support.features import BUILT_IN_IDS, SETTINGS, compute_max_abs_error, extract_msd_tags
from timbrel.audio import excerpts
from timbrel.audio.container import AudioFile
from timbrel.common.core import feature_ids as ids
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason
from timbrel.feature.analysis import analyse_file, analyse_segments

DIMENSIONS = {
    ids.TIMBRE: 64,
    ids.POOLED: 416,
    ids.EMBEDDING: 200,
    ids.MSD_TAGS: 50,
    ids.MTT_TAGS: 50,
}


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    return write_audio(tmp_path_factory.mktemp("song") / "a.mp3", synthesise_music(25))


def list_segments(path, seconds):
    return list(analyse_segments(path, [ids.MSD_TAGS], seconds, SETTINGS))


def test_analyse_file_computes_each_feature_independently(song):
    all_features = analyse_file(song, BUILT_IN_IDS, SETTINGS)
    for feature_id, size in DIMENSIONS.items():
        expected = analyse_file(song, [feature_id], SETTINGS)
        assert list(expected) == [feature_id]
        assert (expected[feature_id].shape, expected[feature_id].dtype) == ((size,), np.float32)
        np.testing.assert_array_equal(expected[feature_id], all_features[feature_id])


def test_analyse_file_omits_constant_channels(tmp_path, song):
    other = write_audio(tmp_path / "a.wav", synthesise_music(9, seed=1))
    first, second = (
        analyse_file(path, [ids.POOLED], SETTINGS)[ids.POOLED] for path in (song, other)
    )
    assert (first != second).mean() > 0.9


def test_analyse_file_needs_no_weights_for_timbre(tmp_path, song):
    settings = replace(SETTINGS, cache=str(tmp_path), weights=str(tmp_path), offline=True)
    assert analyse_file(song, [ids.TIMBRE], settings)[ids.TIMBRE].any()
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE):
        analyse_file(song, [ids.POOLED], settings)


def test_analyse_file_rejects_unknown_ids_and_accepts_none(song):
    with assert_raises_reason(Reason.WRONG_FEATURE_ID):
        analyse_file(song, ["mine"], SETTINGS)
    assert analyse_file(song, [], SETTINGS) == {}


def test_analyse_file_tags_real_music(shared_data):
    def get_top_tag(name, feature_id):
        scores = analyse_file(shared_data / "tracks" / name, [feature_id], SETTINGS)[feature_id]
        return ids.TAG_NAMES[feature_id][scores.argmax()]

    assert get_top_tag("matt-s-blues.mp3", ids.MSD_TAGS) == "blues"
    assert get_top_tag("hand-trolley.webm", ids.MTT_TAGS) == "piano"


def test_analyse_segments_tags_each_segment_separately(tmp_path):
    parts = [
        synthesise_music(10),
        make_silence(10),
        synthesise_music(10, seed=1),
        synthesise_music(4, seed=2),
    ]
    segments = list_segments(write_audio(tmp_path / "mix.flac", np.concatenate(parts)), 10)
    assert [(segment.start, segment.end) for segment in segments] == [
        (0, 10),
        (10, 20),
        (20, 30),
        (30, 34),
    ]
    assert segments[1].features == {}
    for index in (0, 2, 3):
        expected = extract_msd_tags(write_audio(tmp_path / "part.flac", parts[index]))
        assert compute_max_abs_error(segments[index].features[ids.MSD_TAGS], expected) < 1e-3


@pytest.mark.parametrize(("length", "ends"), [(11, [5, 11]), (10, [5, 10]), (3, [3])])
def test_analyse_segments_merges_a_short_remainder(tmp_path, length, ends):
    path = write_audio(tmp_path / "a.wav", synthesise_music(length))
    assert [segment.end for segment in list_segments(path, 5)] == ends


@pytest.mark.parametrize("seconds", [0, -5, 2.9, float("nan"), float("inf")])
def test_analyse_segments_rejects_an_invalid_length(song, seconds):
    with assert_raises_reason(Reason.BAD_REQUEST):
        list_segments(song, seconds)


def test_analyse_segments_limits_the_segment_count(song, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 5)
    assert len(list_segments(song, 5)) == 5
    with monkeypatch.context() as without_streaming:
        without_streaming.delattr(excerpts, "_buffer_audible_samples")
        with assert_raises_reason(Reason.BAD_REQUEST):
            list_segments(song, 4)
    monkeypatch.setattr(AudioFile, "measure_duration", lambda _: 0)
    with assert_raises_reason(Reason.BAD_REQUEST):
        list_segments(song, 4)


def test_analyse_segments_rejects_a_short_clip(tmp_path):
    path = write_audio(tmp_path / "a.wav", synthesise_music(1))
    with assert_raises_reason(Reason.AUDIO_TOO_SHORT):
        list_segments(path, 5)
