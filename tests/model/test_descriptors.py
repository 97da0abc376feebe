import numpy as np

from timbrel.common.core.arrays import encode_vector
from timbrel.common.core.feature_ids import KEY, MSD_TAGS, MTT_TAGS, TAG_NAMES, TEMPO
from timbrel.model.descriptors import MINOR_BIAS, estimate_descriptors


def make_outputs(feature_id, tag):
    return {feature_id: encode_vector(0.9 * (np.array(TAG_NAMES[feature_id]) == tag))}


def test_estimate_descriptors_is_empty_without_features():
    assert not estimate_descriptors({}).ListFields()


def test_estimate_descriptors_resolves_a_doubling_by_pace():
    vectors = {TEMPO: encode_vector(np.array([0.5, 80, 160, 5, 5]))}
    assert estimate_descriptors(vectors).bpm_confidence == 0.5
    for tag, expected in ("slow", 80), ("fast", 160):
        assert estimate_descriptors(vectors | make_outputs(MTT_TAGS, tag)).bpm == expected


def test_estimate_descriptors_resolves_relative_keys_by_style():
    logits = np.zeros(24)
    logits[[0, 21]] = 9, 9 - MINOR_BIAS
    vectors = {KEY: encode_vector(np.array([1, *logits]))}
    for tag, expected in ("country", "C major"), ("metal", "A minor"):
        assert estimate_descriptors(vectors | make_outputs(MSD_TAGS, tag)).key == expected
