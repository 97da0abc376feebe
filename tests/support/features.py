"""Helpers shared by the audio and feature tests."""

import librosa
import numpy as np

from timbrel.common.core import feature_ids as ids
from timbrel.common.core.settings import Settings
from timbrel.feature.analysis import analyse_file
from timbrel.feature.extractors.timbre import POWER_FLOOR
from timbrel.feature.registry import list_obtainable_feature_ids

# The user's cache, so that the weights are fetched once and not for each run.
SETTINGS = Settings(**Settings.read_environment().weights_settings)
BUILT_IN_IDS = list_obtainable_feature_ids(SETTINGS)


def extract_msd_tags(path):
    return analyse_file(path, [ids.MSD_TAGS], SETTINGS)[ids.MSD_TAGS]


def compute_max_abs_error(actual, expected):
    return float(np.abs(actual - expected).max())


def compute_frames_with_librosa(excerpt):
    spectrum = np.abs(librosa.stft(excerpt, n_fft=512, hop_length=512, center=False))
    power = librosa.feature.melspectrogram(S=spectrum**2, sr=16_000, n_mels=40)
    decibels = librosa.power_to_db(power, amin=POWER_FLOOR, top_db=None)
    rows = [
        librosa.feature.spectral_centroid(S=spectrum, sr=16_000),
        librosa.feature.spectral_rolloff(S=spectrum, sr=16_000),
        librosa.onset.onset_strength(S=decibels, center=False),
        librosa.feature.mfcc(S=decibels, n_mfcc=13),
    ]
    return np.vstack(rows).T[1:]
