"""The extension point for feature extractors. `registry.py` lists the implementations."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Protocol

import numpy as np

from timbrel.audio.excerpt_spec import ExcerptSpec
from timbrel.common.core.arrays import Array, Arrays
from timbrel.feature.spectrum import MelSpec, compute_log_mel


class Excerpts:
    """One decoding, and the intermediates that its extractors share. All are read-only."""

    def __init__(
        self,
        samples: Array,
        cache_directory: str,
        passages: Sequence[Array] = (),
        duration_seconds: float = 0,
    ) -> None:
        self.samples = samples  # (excerpts, samples)
        # Longer runs of samples, at the file's own loudness. See `passage_seconds`.
        self.passages = passages or list(samples)
        self.duration_seconds = duration_seconds  # Of the recording, or of the segment.
        for array in (samples, *self.passages):
            array.setflags(write=False)
        self._cache_directory = cache_directory
        self._log_mels: dict[MelSpec, Array] = {}

    def get_log_mel(self, spec: MelSpec) -> Array:
        """Return (excerpts, frames, bands), computed on first use."""
        if spec not in self._log_mels:
            filter_bank = spec.load_filter_bank(self._cache_directory)
            self._log_mels[spec] = compute_log_mel(self.samples, spec, filter_bank)
            self._log_mels[spec].setflags(write=False)
        return self._log_mels[spec]


class FeatureExtractor(Protocol):
    """Computes one or more features. Subclass it to inherit the defaults.

    Importing the module and constructing the extractor must be cheap, since a rescan does both.
    Load libraries and weights in `prepare_cache` and `extract_features`.
    """

    feature_ids: Sequence[str]
    # Extractors with equal specs share one decoding.
    excerpt_spec: ExcerptSpec
    # If longer than an excerpt, each excerpt is extended to a passage of up to this length.
    passage_seconds: float = 0
    # Modules that are slow to import. A thread imports them while the audio is decoded.
    preloaded_modules: Sequence[str] = ()
    # The subset of `feature_ids` that the `best` preset trains on, in column order.
    training_feature_ids: Sequence[str] = ()
    # Main encoders are alternatives: training uses only the last registered, as its first columns.
    is_main_encoder: bool = False
    # The name in `model/encoders/registry.py`. While that is unavailable, the features are omitted.
    encoder_name: str = ""
    # For each feature whose values are tag probabilities, the tags in output order.
    tag_names: Mapping[str, Sequence[str]] = MappingProxyType({})

    def prepare_cache(self) -> None:
        """Fill the cache directory, before any decoding timeout starts. By default, do nothing."""
        return

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        """Return a finite float32 vector for each requested id. Other keys are discarded."""


def average_rows(rows: Array) -> Array:
    """Return the float32 mean. A float64 sum keeps a constant exact for any number of rows."""
    mean: Array = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean
