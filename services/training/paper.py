"""The `paper` preset: PMCD's MA-FMSVs, an index per attribute, and POCO-AIM's MA-TDVs."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import IndexType
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.concept.pmcd import train_classifiers
from timbrel.cooccur.distance import TagDistances, compute_google_distance
from timbrel.cooccur.poco import count_tags
from timbrel.index.spaces import Space
from timbrel.model.detector import compute_embeddings
from timbrel.model.search import ALL_SONGS
from timbrel.model.tags import ModelTags
from timbrel.training.dataset import Dataset
from timbrel.training.trained_model import TrainedModel
from timbrel.vocabulary.spelling import Spelling

# The number of most frequent tags used where the vocabulary names no concepts or anchors.
DEFAULT_SPACE_SIZE = 16


def train_paper_preset(
    dataset: Dataset, runner: Runner, progress: ProgressCallback
) -> TrainedModel:
    if not dataset.song_tags.nnz:
        message = "The `paper` preset needs songs that have both audio and a tag of some attribute."
        raise TimbrelError(Reason.NOT_ENOUGH_DATA, message)
    tags, spans, vocabulary = dataset.tags, dataset.tags.spans, dataset.tags.tagset.vocabulary

    concepts, bounds = _select_space_tags(tags, dataset.song_tags.sum(axis=0), vocabulary.concepts)
    labels = dataset.song_tags[:, concepts].toarray()
    classifiers = train_classifiers(
        dataset.features, labels, bounds, runner=runner, progress=progress
    )

    song_tags = dataset.stack_song_tags()
    anchors, anchor_bounds = _select_space_tags(tags, song_tags.sum(axis=0), vocabulary.anchors)
    counts = count_tags(song_tags, anchors, runner=runner, progress=progress)
    tdvs = compute_google_distance(
        counts.cooccurrences.toarray(),
        counts.occurrences,
        counts.occurrences[anchors],
        counts.song_count,
    )

    columns = dict(zip(spans, pairwise(bounds.tolist()), strict=True))
    spaces = {name: Space(columns[name], (span.start, span.stop)) for name, span in spans.items()}
    return TrainedModel(
        detector_type="pmcd",
        ranker_type="tdv",
        approximate_index_type=IndexType.ANNOY,
        parts={"classifiers": classifiers, "distances": TagDistances(tdvs.astype(np.float32))},
        points=compute_embeddings(dataset.features, classifiers.compute_memberships),
        spaces=spaces | {ALL_SONGS: Space((0, len(concepts)))},
        settings={
            "concepts": concepts.tolist(),
            "anchor_columns": dict(zip(spans, pairwise(anchor_bounds.tolist()), strict=True)),
        },
    )


def _select_space_tags(
    tags: ModelTags, song_counts: Array, configured_tags: Mapping[str, Sequence[str]]
) -> tuple[Array, Array]:
    """Return the codes of the CEMA or SEMA space, and the bounds of each attribute among them."""
    attribute_codes = []
    for attribute, span in tags.spans.items():
        codes = tags.find_codes(Spelling(text) for text in configured_tags[attribute])
        codes = [code for code in codes if span.start <= code < span.stop]
        most_frequent = (-song_counts[span]).argsort(kind="stable")[
            :DEFAULT_SPACE_SIZE
        ] + span.start
        attribute_codes.append(codes or most_frequent.tolist())
    return np.concatenate(attribute_codes), np.cumsum([0, *map(len, attribute_codes)])
