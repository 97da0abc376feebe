"""Find the given tags that the audio contradicts, and the absent tags that it supports.

Each song is scored by a kernel ridge regression that saw neither it nor its duplicates, and by the
priors. A logistic model of six weights for each attribute turns those into probabilities.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.numerics.logistic import compute_sigmoid, fit_logistic
from timbrel.concept.projection import fit_projection
from timbrel.concept.ridge import compute_kernel, fit_ridge
from timbrel.model.detector import compute_embeddings
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.prior_features import compute_prior_logits
from timbrel.recommend.ranking_features import compute_logit
from timbrel.training.dataset import Dataset
from timbrel.training.folds import FOLD_COUNT

WHITENING = 0.25
KERNEL_GAMMA = 1.5
MAX_LANDMARKS = 768
# The regression is cross-validated on a sample, and the other songs are scored by its final fit.
MAX_TRAINING_SONGS = 10_000
MAX_PROJECTION_SONGS = 2000
MAX_REGRESSION_TAGS = 256  # In one attribute. Rarer tags are scored by their priors.
MIN_REGRESSION_SONGS = 10
MAX_CALIBRATION_PAIRS = 300_000
CALIBRATION_PENALTY = 5.0
BATCH_SONGS = 2048
# A pseudo-count in songs of a prior's base rate, in its mean over the catalogue.
RATE_SONGS = 10
# A given tag is listed only if the audio multiplies its odds by less than this.
MAX_ODDS_RATIO = 2 / 3
MIN_MISSING_PROBABILITY = 0.3

# `row` is the song's in the dataset, and `code` the tag's. `alternative` is a code, or -1.
SUSPECT_DTYPE = np.dtype(
    [("row", np.int32), ("code", np.int32), ("logit", np.float64), ("alternative", np.int32)]
)


@dataclass(frozen=True)
class _Songs:
    """A dataset's tagged songs: first the training sample, with its folds, and then the rest."""

    dataset: Dataset
    rows: Array
    points: Array
    folds: Array  # One for each song of the training sample.

    @classmethod
    def sample_dataset(cls, dataset: Dataset) -> Self:
        rows = np.flatnonzero(dataset.is_tagged)
        # Duplicates are adjacent, so that the sample has all of them or none.
        ranks = np.random.default_rng(0).permutation(len(dataset))[dataset.duplicate_groups[rows]]
        rows, ranks = rows[ranks.argsort(kind="stable")], np.sort(ranks)
        sample = rows[ranks <= ranks[:MAX_TRAINING_SONGS][-1]]
        projection = fit_projection(
            dataset.features[sample[:MAX_PROJECTION_SONGS]],
            list(dataset.feature_sizes.values()),
            whitening=WHITENING,
        )
        points = compute_embeddings(dataset.features, projection.embed_features)[rows]
        folds = dataset.assign_training_folds(sample, len(sample))
        return cls(dataset, rows, points.astype(np.float32), folds)

    def compute_prior_logits(self, indices: Array, span: slice) -> Array:
        """Return (indices, tags of `span`), with zeros for the tags without a prior."""
        if (priors := self.dataset.tag_priors) is None:
            return np.zeros((len(indices), span.stop - span.start), np.float32)
        logits = compute_prior_logits(priors, self.dataset.pretrained[self.rows[indices]])
        usable_logits: Array = logits[:, span] * priors.is_usable[span]
        return usable_logits


class _AttributeModel:
    """Methods take `indices` in `songs.rows`, and return (indices, the attribute's tags)."""

    def __init__(self, songs: _Songs, attribute: str) -> None:
        dataset, sample = songs.dataset, songs.rows[: len(songs.folds)]
        self._songs, self._span = songs, dataset.tags.spans[attribute]
        song_tags = dataset.song_tags[sample][:, self._span]
        # Duplicates are one example, so that copies of a wrong tag do not outweigh other songs.
        indices = np.flatnonzero(dataset.label_masks[attribute][sample])
        indices = indices[
            np.unique(dataset.duplicate_groups[sample[indices]], return_index=True)[1]
        ]
        is_labelled = np.isin(np.arange(len(sample)), indices)

        # A row for the songs outside each fold, and a last row for the whole sample.
        training_masks = is_labelled & (songs.folds != np.arange(FOLD_COUNT + 1)[:, None])
        counts = training_masks.astype(np.float32) @ song_tags
        self._log_odds = compute_logit((counts + 0.5) / (training_masks.sum(1, keepdims=True) + 1))

        self._column_count = 0
        if training_masks.sum(axis=1).min() >= MIN_REGRESSION_SONGS:
            self._column_count = min(song_tags.shape[1], MAX_REGRESSION_TAGS)
            columns = slice(self._span.start, self._span.start + self._column_count)
            self._ridge = fit_ridge(
                songs.points[: len(sample)],
                song_tags[:, : self._column_count].toarray(),
                label_mask=is_labelled,
                rejections=np.array(dataset.rejected_tags[sample][:, columns].nonzero()),
                folds=songs.folds,
                landmarks=songs.points[:MAX_LANDMARKS],
                kernel_gamma=KERNEL_GAMMA,
            )
        indices = np.flatnonzero(is_labelled)[: MAX_CALIBRATION_PAIRS // song_tags.shape[1] + 1]
        self._fit_calibration(indices, song_tags[indices].toarray())

    def get_log_odds(self, indices: Array) -> Array:
        """Return each tag's log odds among the songs that the model of each song saw."""
        folds = np.append(self._songs.folds, FOLD_COUNT)
        log_odds: Array = self._log_odds[folds[indices.clip(max=len(folds) - 1)]]
        return log_odds

    def compute_logits(self, indices: Array) -> Array:
        log_odds = self.get_log_odds(indices)
        ratios = self._compute_evidence(indices) @ self._evidence_weights
        logits: Array = (
            log_odds + _add_competitor_logits(ratios, log_odds) @ self._competitor_weights
        )
        return logits

    def _fit_calibration(self, indices: Array, labels: Array) -> None:
        self._mean_prior_logits = np.zeros(labels.shape[1])
        if priors := self._songs.dataset.tag_priors:
            totals = compute_sigmoid(self._songs.compute_prior_logits(indices, self._span)).sum(0)
            totals += RATE_SONGS * compute_sigmoid(priors.biases[self._span])
            means = compute_logit(totals / (len(indices) + RATE_SONGS))
            self._mean_prior_logits = means * priors.is_usable[self._span]
        log_odds, evidence = self.get_log_odds(indices), self._compute_evidence(indices)
        # The regression's scale depends on its penalty, so it is normalised for the fit.
        scales = np.array([1, max(evidence[..., 1].std(), 1e-3), 1])

        def fit_weights(columns: Array, default_weights: list[float]) -> Array:
            return fit_logistic(
                columns.reshape(-1, len(default_weights)),
                labels.ravel(),
                prior=np.array(default_weights),
                penalty=CALIBRATION_PENALTY,
                offsets=log_odds.ravel(),
            )

        # Evidence that the labels contradict is ignored, never inverted.
        weights = fit_weights(evidence / scales, [0, 0.5, 0.5]).clip([-np.inf, 0, 0])
        self._evidence_weights = weights / scales
        ratios = evidence @ self._evidence_weights
        self._competitor_weights = fit_weights(_add_competitor_logits(ratios, log_odds), [0, 1, 0])
        self._competitor_weights[1] = max(self._competitor_weights[1], 0)

    def _compute_evidence(self, indices: Array) -> Array:
        """The last axis has a constant, the standardised regression, and the prior's odds ratio."""
        songs, frequencies = self._songs, compute_sigmoid(self.get_log_odds(indices))
        scores = np.zeros_like(frequencies)
        if count := self._column_count:
            in_sample = indices < len(songs.folds)
            scores[in_sample, :count] = self._ridge.held_out_scores[indices[in_sample]]
            points, landmarks = songs.points[indices[~in_sample]], songs.points[:MAX_LANDMARKS]
            kernel = compute_kernel(points, landmarks, KERNEL_GAMMA)
            scores[~in_sample, :count] = kernel @ self._ridge.weights
        scores /= np.sqrt(frequencies * (1 - frequencies) + 0.002)
        ratios = songs.compute_prior_logits(indices, self._span) - self._mean_prior_logits
        return np.stack([np.ones_like(scores), scores, ratios], axis=-1)


def _add_competitor_logits(ratios: Array, log_odds: Array) -> Array:
    """Stack a constant, `ratios`, and the highest logit of each song's other tags."""
    logits, competitor_logits = ratios + log_odds, np.zeros_like(ratios)
    if logits.shape[1] > 1:
        second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
        competitor_logits = np.where(logits == first, second, first)
    return np.stack([np.ones_like(ratios), ratios, competitor_logits], axis=-1)


def find_suspect_tags(dataset: Dataset, progress: ProgressCallback) -> tuple[Array, Array]:
    """Return the suspect given tags and the likely missing ones, unordered, as SUSPECT_DTYPE."""
    wrong, missing = [np.empty(0, SUSPECT_DTYPE)], [np.empty(0, SUSPECT_DTYPE)]
    if dataset.is_tagged.any():
        songs, spans = _Songs.sample_dataset(dataset), dataset.tags.spans
        for done_count, attribute in enumerate(spans):
            progress("audit", done_count, len(spans))
            for wrong_batch, missing_batch in _audit_attribute(songs, attribute):
                progress("audit", done_count, len(spans))
                wrong.append(wrong_batch)
                missing.append(missing_batch)
    return np.concatenate(wrong), np.concatenate(missing)


def _audit_attribute(songs: _Songs, attribute: str) -> Iterator[tuple[Array, Array]]:
    tags = songs.dataset.tags
    model, span = _AttributeModel(songs, attribute), tags.spans[attribute]
    # A closed vocabulary limits the missing tags and the alternatives, but not the suspect tags.
    candidates = Candidates(tags.tagset.vocabulary, tags, {}, includes_priors=False)
    is_candidate = np.isin(np.arange(span.start, span.stop), candidates.indices.get(attribute, []))
    for indices in np.array_split(np.arange(len(songs.rows)), 1 + len(songs.rows) // BATCH_SONGS):
        rows = songs.rows[indices]
        is_given = songs.dataset.song_tags[rows][:, span].toarray()
        logits, log_odds = model.compute_logits(indices), model.get_log_odds(indices)
        is_open = is_candidate & ~is_given & ~songs.dataset.rejected_tags[rows][:, span].toarray()
        open_logits = np.where(is_open, logits, -np.inf)
        has_alternative = open_logits.max(axis=1, keepdims=True) > logits
        alternatives = np.where(has_alternative, span.start + open_logits.argmax(1)[:, None], -1)
        # A rare tag is improbable for every song, so half of its rarity is discounted.
        plausibilities = logits - log_odds.clip(max=0) / 2
        is_suspect = (logits - log_odds < np.log(MAX_ODDS_RATIO)) & (plausibilities < 0)
        is_likely = compute_sigmoid(open_logits) >= MIN_MISSING_PROBABILITY
        yield (
            _select_suspects(is_given & is_suspect, rows, span, plausibilities, alternatives),
            _select_suspects(is_likely, rows, span, logits, np.full_like(alternatives, -1)),
        )


def _select_suspects(
    mask: Array, rows: Array, span: slice, logits: Array, alternatives: Array
) -> Array:
    indices, columns = mask.nonzero()
    fields = [rows[indices], span.start + columns, logits[mask], alternatives[mask]]
    return np.asarray(np.rec.fromarrays(fields, dtype=SUSPECT_DTYPE))
