"""The inputs of the blend ranker, computed by one function for training and serving."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as
from timbrel.model.affinity import TagAffinity
from timbrel.recommend.neighbours import NeighbourLists

# The ranking features in stored order, with their weights for a catalogue too small to fit them.
DEFAULT_WEIGHTS = {
    "constant": 0.0,
    "frequency": 1.0,
    "concept odds": 0.5,
    "concept score": 0.2,
    "votes": 0.8,
    "related": 0.3,
    "implied": 0.5,
}


@dataclass(frozen=True)
class TagFrequencies:
    """Each tag's frequency among its attribute's labelled songs, and among all tagged songs."""

    in_attribute: Array = store_as("in_attribute")
    overall: Array = store_as("overall")

    @cached_property
    def log_odds(self) -> Array:
        return compute_logit(self.in_attribute[None])

    @cached_property
    def terms(self) -> tuple[Array, ...]:
        """The song-independent terms, each (1, tags), so that one song needs no broadcasting."""
        frequency, overall = self.in_attribute[None], self.overall[None]
        # A regression's output can leave the range of probabilities, so it is clipped to these.
        minimum, maximum = frequency / 4, (7 + frequency) / 8
        deviation, smoothing = np.sqrt(frequency * (1 - frequency)), overall / 2 + 0.02
        log_odds, expected_votes = self.log_odds, overall + smoothing
        return frequency, log_odds, minimum, maximum, deviation, smoothing, expected_votes


def compute_ranking_features(
    frequencies: TagFrequencies,
    affinity: TagAffinity,
    concept_scores: Array,
    neighbours: NeighbourLists,
    implied_scores: Array | float,
) -> Array:
    """Return (features, songs, tags), with the features in the order of DEFAULT_WEIGHTS.

    `concept_scores` and `implied_scores` are (songs, tags); the latter is 0 without known tags.
    """
    frequency, log_odds, minimum, maximum, deviation, smoothing, expected_votes = frequencies.terms
    song_count, tag_count = concept_scores.shape
    votes = count_votes(neighbours, tag_count)
    features = np.empty((len(DEFAULT_WEIGHTS), song_count, tag_count), np.float32)
    features[0] = 1
    features[1] = log_odds
    features[2] = compute_logit((frequency + concept_scores).clip(minimum, maximum)) - log_odds
    features[3] = concept_scores / deviation
    features[4] = np.log((votes + smoothing) / expected_votes)
    features[5] = affinity.propagate_scores(concept_scores)
    features[6] = implied_scores
    return features


def count_votes(neighbours: NeighbourLists, tag_count: int) -> Array:
    """Return (songs, tags): the fraction of the neighbours with each tag, weighted by proximity."""
    song_count, rows = len(neighbours.counts), neighbours.list_query_indices()
    squared_distances = neighbours.distances**2
    farthest = squared_distances[neighbours.counts.cumsum()[rows] - 1]
    weights = np.exp(-2 * squared_distances / (farthest + 1e-9))
    weights = (weights / np.bincount(rows, weights)[rows]).repeat(neighbours.tag_counts)
    cells = (rows * tag_count).repeat(neighbours.tag_counts) + neighbours.tags
    votes = np.bincount(cells, weights, song_count * tag_count)
    return votes.astype(np.float32).reshape(song_count, tag_count)


def compute_logit(probabilities: Array) -> Array:
    logits: Array = np.log(probabilities / (1 - probabilities))
    return logits
