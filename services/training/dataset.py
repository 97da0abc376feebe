"""A snapshot of the catalogue as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array
from timbrel.model.priors import TagPriors
from timbrel.model.tags import ModelTags
from timbrel.training.folds import assign_artist_folds

# With fewer songs, a tag is too often absent from the other folds to learn from.
MIN_LABELLED_SONGS = 20
SONG_FIELDS = (
    "ids", "artists", "titles", "duplicate_groups", "features", "pretrained", "song_tags",
    "rejected_tags", "has_free_tags",
)  # fmt: skip


@dataclass(frozen=True)
class Dataset:
    """Each array has a row for each song that has features, in the order of their ids."""

    sequence: int
    feature_sizes: dict[str, int]  # The blocks of a row of `features`, by feature id.
    pretrained_sizes: dict[str, int]  # The same for `pretrained`.
    missing_feature_counts: dict[str, int]  # The songs that lack each feature that is not used.
    tags: ModelTags
    tag_priors: TagPriors | None  # None unless some tag has a usable prior.
    ids: Array
    artists: Array
    titles: Array
    duplicate_groups: Array  # Equal for songs with the same audio or the same vector.
    features: Array
    pretrained: Array
    song_tags: sparse.csr_array
    rejected_tags: sparse.csr_array  # Negative examples, whatever `label_masks` has.
    has_free_tags: Array
    # Songs without features count for tag statistics only.
    other_tags: sparse.csr_array
    other_artists: Array

    def __len__(self) -> int:
        return len(self.ids)

    def exclude_songs(self, held_out: Array) -> Self:
        """Return the dataset without the `held_out` songs and their duplicates.

        Their artists' featureless songs are excluded too.
        """
        rows = np.flatnonzero(~np.isin(self.duplicate_groups, self.duplicate_groups[held_out]))
        artists = set(self.artists[held_out]) - {""}
        other_rows = np.flatnonzero([artist not in artists for artist in self.other_artists])
        return replace(
            self,
            other_tags=self.other_tags[other_rows],
            other_artists=self.other_artists[other_rows],
            **{name: getattr(self, name)[rows] for name in SONG_FIELDS},
        )

    def select_feature(self, feature_id: str) -> Self:
        """Return the dataset with only the feature columns of `feature_id`."""
        names = list(self.feature_sizes)
        start = sum(self.feature_sizes[name] for name in names[: names.index(feature_id)])
        size = self.feature_sizes[feature_id]
        features = self.features[:, start : start + size]
        return replace(self, feature_sizes={feature_id: size}, features=features)

    def stack_song_tags(self, rows: Array | slice = slice(None)) -> sparse.csr_array:
        """Return the non-empty rows of `song_tags[rows]` and `other_tags`, for co-occurrence."""
        songs = sparse.vstack([self.song_tags[rows], self.other_tags], format="csr")
        return sparse.csr_array(songs[np.diff(songs.indptr) > 0])

    @cached_property
    def is_tagged(self) -> Array:
        return np.diff(self.song_tags.indptr) > 0

    @cached_property
    def is_annotated(self) -> Array:
        """A mask of the songs that have a tag or a rejection."""
        mask: Array = self.is_tagged | (np.diff(self.rejected_tags.indptr) > 0)
        return mask

    def build_label_mask(self, rows: Array) -> Array:
        """Return (rows, tags): whether each pair is a positive or a negative example."""
        mask: Array = self.rejected_tags[rows].toarray()
        for attribute, span in self.tags.spans.items():
            mask[:, span] |= self.label_masks[attribute][rows, None]
        return mask

    def count_examples(self, rows: Array) -> Array:
        """Return the column sums of `build_label_mask(rows)`, without allocating it."""
        counts = np.zeros(len(self.tags))
        for attribute, span in self.tags.spans.items():
            is_labelled = self.label_masks[attribute][rows]
            rejections = self.rejected_tags[rows[~is_labelled]][:, span]
            counts[span] = is_labelled.sum() + rejections.sum(axis=0)
        return counts

    def assign_training_folds(self, rows: Array, max_held_out: int) -> Array:
        """Return folds for `rows` such that no artist's fold has most of an attribute's tags."""
        return assign_artist_folds(
            self.artists[rows],
            self.duplicate_groups[rows],
            max_held_out=max_held_out,
            label_masks=[self.has_tag_in(span)[rows] for span in self.tags.spans.values()],
        )

    def has_tag_in(self, span: slice) -> Array:
        return np.diff(self.song_tags[:, span].indptr) > 0

    @cached_property
    def label_masks(self) -> dict[str, Array]:
        """For each attribute, a mask of the songs for which an absent tag is a negative example."""
        return {name: self._compute_label_mask(span) for name, span in self.tags.spans.items()}

    def _compute_label_mask(self, span: slice) -> Array:
        """An empty attribute column means unknown, whereas free tags label every attribute.

        An attribute with a single tag, or very few songs, needs others as negatives, or its tags
        would score highly for every song.
        """
        if span.stop - span.start == 1:
            return np.ones(len(self), bool)
        tags = zip(self.tags.tagset.tags[span], self.tags.spellings[span], strict=True)
        free_margin = sum(-tag.songs if spelling.attribute else tag.songs for tag, spelling in tags)
        mask: Array = self.has_tag_in(span) | (self.has_free_tags & (free_margin > 0))
        return mask if mask.sum() >= MIN_LABELLED_SONGS else self.is_tagged
