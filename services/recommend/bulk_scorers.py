"""Each preset's `BulkScorer`."""

from functools import cached_property

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import Preset
from timbrel.model.bulk_scorer import BulkScorer, ReadSample
from timbrel.model.detector import ConceptDetector
from timbrel.model.manifest import Model
from timbrel.model.priors import TagPriors
from timbrel.model.tags import ModelTags
from timbrel.recommend.prior_features import PriorCalibration, compute_prior_logits
from timbrel.recommend.ranking_features import TagFrequencies, compute_logit

# The weights of the two sources of log odds, for a tag with no examples and with many.
CONCEPT_WEIGHTS = 0.3, 0.8
PRIOR_WEIGHTS = 1.0, 0.4
# The slope of the log odds where a regression's output leaves the range of probabilities.
OVERFLOW_SLOPE = 4
MAX_CONCEPT_SLOPE = 20


class RidgeScorer:
    """Blends each tag's concept score with its prior, if the model has priors."""

    def __init__(self, model: Model, detector: ConceptDetector, read_sample: ReadSample) -> None:
        self._model, self._detector, self._read_sample = model, detector, read_sample
        self._model_tags = ModelTags.read_tags(model)
        self.tags = self._model_tags.tagset.tags
        self._frequencies = model.load_arrays("priors", TagFrequencies).in_attribute.astype("f4")
        self.base_logits = compute_logit(self._frequencies)
        self._priors = None
        if model.has_arrays("tag_priors"):
            self._priors = model.load_arrays("tag_priors", TagPriors)
            self._calibration = model.load_arrays("prior_calibration", PriorCalibration)

    def compute_logits(self, points: Array, pretrained_outputs: Array) -> Array:
        frequencies = self._frequencies
        estimates = self._concept_slopes * self._detector.score_concepts(points) + frequencies
        probabilities = np.minimum(np.maximum(estimates, frequencies / 4), (7 + frequencies) / 8)
        logits: Array = compute_logit(probabilities) + OVERFLOW_SLOPE * (estimates - probabilities)
        if self._priors:
            calibration, is_usable = self._calibration, self._priors.is_usable
            concept_weights, prior_weights = (
                np.interp(calibration.label_weights, (0, 1), weights).astype(np.float32)
                for weights in (CONCEPT_WEIGHTS, PRIOR_WEIGHTS)
            )
            prior_logits = compute_prior_logits(self._priors, pretrained_outputs)
            prior_logits = calibration.slopes * prior_logits + calibration.offsets
            blend = concept_weights * (logits - self.base_logits)
            blend += prior_weights * (prior_logits - self.base_logits)
            logits = np.where(is_usable, self.base_logits + blend, logits)
        return logits

    @cached_property
    def _concept_slopes(self) -> Array:
        """The penalty shrinks the scores. Each attribute's least-squares slope undoes that."""
        points, labels = self._read_sample(self._model)
        scores, slopes = self._detector.score_concepts(points), np.ones(len(self.tags), np.float32)
        for span in self._model_tags.spans.values():
            rows = labels[:, span].any(axis=1)
            predictions, targets = scores[rows, span], labels[rows, span] - self._frequencies[span]
            slope = (predictions * targets).sum() / max((predictions**2).sum(), 1e-9)
            slopes[span] = np.clip(slope, 1, MAX_CONCEPT_SLOPE)
        return slopes


class MembershipScorer:
    """A `paper` model's point holds the probabilities of its concepts, and of no other tag."""

    def __init__(self, model: Model) -> None:
        tags = ModelTags.read_tags(model).tagset.tags
        self.tags = [tags[code] for code in model.manifest.settings["concepts"]]
        attributes = [tag.attribute for tag in self.tags]
        shares = np.array([1 / attributes.count(attribute) for attribute in attributes])
        self.base_logits = _compute_bounded_logit(shares)

    def compute_logits(self, points: Array, pretrained_outputs: Array) -> Array:
        return _compute_bounded_logit(points)


def load_bulk_scorer(
    model: Model, detector: ConceptDetector, read_sample: ReadSample
) -> BulkScorer:
    is_paper = model.manifest.preset == Preset.PAPER
    return MembershipScorer(model) if is_paper else RidgeScorer(model, detector, read_sample)


def _compute_bounded_logit(probabilities: Array) -> Array:
    return compute_logit(probabilities.clip(1e-4, 1 - 1e-4))
