"""Tempo and key on GTZAN, cross-validated by artist: python -m benchmarks.descriptors

Each fold is scored with constants fitted on the other folds. The constants fitted on all folds,
which are those in the source, are printed last.
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.harness import CORE_COUNT, DATA_DIRECTORY
from timbrel.audio.excerpts import read_song_audio
from timbrel.common.core.arrays import encode_vector
from timbrel.common.core.feature_ids import MSD_TAGS, MTT_TAGS
from timbrel.common.core.musical_keys import KEY_COUNT, parse_key
from timbrel.common.core.settings import Settings
from timbrel.feature.analysis import analyse_file
from timbrel.feature.extractors import key, tempo
from timbrel.feature.spectrum import PASSAGE_SECONDS, PATCH_SPEC
from timbrel.model.descriptors import compute_minor_evidence, compute_pace

DIRECTORY = DATA_DIRECTORY / "gtzan"
TEMPO_PENALTY, KEY_PENALTY = 0.003, 0.02
# Added to a label's probability, so that a wrong label has a bounded loss.
LABEL_NOISE = 0.005
IS_MINOR = np.arange(KEY_COUNT) >= 12


@dataclass(frozen=True)
class Clip:
    autocorrelation: np.ndarray
    chroma: np.ndarray
    pace: float
    minor_evidence: float


def analyse_clip(path):
    settings = Settings.read_environment()
    passages = read_song_audio(path, PATCH_SPEC, PASSAGE_SECONDS).passages
    outputs = analyse_file(path, [MSD_TAGS, MTT_TAGS], settings)
    vectors = {name: encode_vector(vector) for name, vector in outputs.items()}
    filter_bank = tempo.ONSET_MEL.load_filter_bank(settings.cache)
    return Clip(
        tempo.compute_onset_autocorrelation(passages, filter_bank),
        key.compute_chroma(passages),
        compute_pace(vectors),
        compute_minor_evidence(vectors),
    )


def fit_weights(terms, is_correct, penalty):
    """Fit a softmax over (songs, choices, terms) to the choices that `is_correct` marks."""

    def compute_loss(weights):
        probabilities = softmax(terms @ weights, axis=1)
        totals = (probabilities * is_correct).sum(axis=1, keepdims=True)
        residuals = probabilities * (totals - is_correct) / (totals + LABEL_NOISE)
        loss = -np.log(totals + LABEL_NOISE).mean() + penalty * weights @ weights / 2
        return loss, np.tensordot(residuals, terms) / len(terms) + penalty * weights

    return minimize(compute_loss, np.zeros(terms.shape[2]), jac=True, method="L-BFGS-B").x


def build_tempo_terms(clip):
    terms = tempo.compute_tempo_terms(clip.autocorrelation)
    return np.column_stack([terms, clip.pace * np.log2(tempo.TEMPOS)])


def estimate_tempo(clip, weights):
    vector = tempo.select_tempo_candidates(clip.autocorrelation, weights[:-1])
    tempos, logits = vector[1:].reshape(2, -1)
    return tempos[np.argmax(logits + weights[-1] * clip.pace * np.log2(tempos))]


def build_key_terms(clip):
    terms = key.compute_key_terms(clip.chroma)
    return np.column_stack([terms, 3 * IS_MINOR, IS_MINOR * clip.minor_evidence])


def score_tempos(actual, expected):
    """Return Acc1, which allows an error of 4%, and Acc2, which also allows a factor of 2 or 3."""
    is_close = np.abs((actual / expected)[:, None] / [1, 2, 3, 1 / 2, 1 / 3] - 1) <= 0.04
    return f"Acc1 {is_close[:, 0].mean():.3f}, Acc2 {is_close.any(axis=1).mean():.3f}"


def score_keys(actual, expected):
    """Return the MIREX score: exact 1, a fifth above 0.5, relative 0.3, parallel 0.2."""
    intervals = (actual - expected) % 12
    scores = np.where(
        IS_MINOR[actual] == IS_MINOR[expected],
        (intervals == 0) + 0.5 * (intervals == 7),
        0.2 * (intervals == 0) + 0.3 * (intervals == np.where(IS_MINOR[expected], 3, 9)),
    )
    return f"weighted {scores.mean():.3f}, exact {np.mean(scores == 1):.3f}"


def report_tempo(clips, expected, folds):
    terms, actual = np.array(list(map(build_tempo_terms, clips))), np.zeros(len(clips))
    is_correct = np.abs(np.log(tempo.TEMPOS / expected[:, None])) < 0.03
    for fold in np.unique(folds):
        weights = fit_weights(terms[folds != fold], is_correct[folds != fold], TEMPO_PENALTY)
        mask = folds == fold
        actual[mask] = [estimate_tempo(clips[index], weights) for index in np.flatnonzero(mask)]
        print(f"tempo, fold {fold}: {score_tempos(actual[mask], expected[mask])}")
    print(f"tempo, {len(clips)} clips: {score_tempos(actual, expected)}")
    print("WEIGHTS, PACE_WEIGHT:", fit_weights(terms, is_correct, TEMPO_PENALTY).round(2).tolist())


def report_key(clips, expected, folds):
    terms, actual = np.array(list(map(build_key_terms, clips))), np.zeros(len(clips), int)
    is_correct = np.arange(KEY_COUNT) == expected[:, None]
    for fold in np.unique(folds):
        weights = fit_weights(terms[folds != fold], is_correct[folds != fold], KEY_PENALTY)
        mask = folds == fold
        actual[mask] = (terms[mask] @ weights).argmax(axis=1)
        print(f"key, fold {fold}: {score_keys(actual[mask], expected[mask])}")
    print(f"key, {len(clips)} clips: {score_keys(actual, expected)}")
    weights = fit_weights(terms, is_correct, KEY_PENALTY).round(2).tolist()
    print("WEIGHTS, MINOR_BIAS / 3, MINOR_WEIGHT:", weights)


def report_accuracy(rows, clips):
    for column, parse_label, report in (
        ("tempo", float, report_tempo),
        ("key", parse_key, report_key),
    ):
        indices = [index for index, row in enumerate(rows) if row[column]]
        report(
            [clips[index] for index in indices],
            np.array([parse_label(rows[index][column]) for index in indices]),
            np.array([rows[index]["fold"] for index in indices]),
        )


if __name__ == "__main__":
    with open(DIRECTORY / "songs.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with ProcessPoolExecutor(CORE_COUNT) as pool:
        clips = list(pool.map(analyse_clip, [DIRECTORY / row["path"] for row in rows]))
    report_accuracy(rows, clips)
