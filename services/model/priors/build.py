"""Assemble the profiles of a list of tags into `TagPriors`."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.settings import Settings
from timbrel.model.priors.lookup import find_tag_profiles
from timbrel.model.priors.outputs import load_output_table
from timbrel.model.priors.profile import Profile
from timbrel.model.priors.profile_files import load_profile_library
from timbrel.model.priors.tag_priors import UNUSABLE_PROBABILITY, TagPriors
from timbrel.vocabulary.vocabulary import Vocabulary

# The change in a tag's log odds for one standard deviation of its profile's sum.
_SLOPES = {"genre": 2.0, "mood": 0.7, "instrument": 2.0, "vocal": 2.0, "era": 1.5, "usage": 1.0}
_DEFAULT_SLOPE = 1.0
# 1 would be a softmax over the competitors, and 0 independent tags.
_COMPETITION = 0.75
_SPEECH_SLOPE = 3.0
_SPEECH_BIAS = -12.0


def build_tag_priors(
    tags: Sequence[tuple[str, str]],
    pretrained_sizes: Mapping[str, int],
    settings: Settings,
    vocabulary: Vocabulary | None = None,
) -> TagPriors:
    """Return the priors of `tags`, each an (attribute, name), for the layout `pretrained_sizes`.

    A tag's probabilities do not depend on the other tags. If the text encoder is needed and
    unavailable, one line is logged, and the tags that needed it are unusable.
    """
    library, table = load_profile_library(), load_output_table()
    no_profile = Profile(np.zeros(len(table.columns)), "", UNUSABLE_PROBABILITY)
    profiles = [
        profile or no_profile
        for profile in find_tag_profiles(tags, settings, vocabulary or Vocabulary())
    ]
    # A tag under an attribute of the user's own is scored as what it is: a mood, a genre ...
    kinds = [
        attribute if attribute in _SLOPES else profile.kind
        for (attribute, _), profile in zip(tags, profiles, strict=True)
    ]
    weights = [
        _SLOPES.get(kind, _DEFAULT_SLOPE) * profile.weights
        for kind, profile in zip(kinds, profiles, strict=True)
    ]
    biases = [math.log(profile.rate / (1 - profile.rate)) for profile in profiles]

    groups = [kind for kind in library.competitors if kind in kinds]
    competitor_kinds = []
    for kind in groups:
        competitors = [library.get_profile(name, kind) for name in library.competitors[kind]]
        total_rate = sum(profile.rate for profile in competitors)
        weights += [_SLOPES[kind] * profile.weights for profile in competitors]
        biases += [math.log(profile.rate / total_rate) for profile in competitors]
        competitor_kinds += [kind] * len(competitors)
    weights.append(_SPEECH_SLOPE * library.get_profile("_speech", "axis").weights)
    biases.append(_SPEECH_BIAS)

    all_weights = np.array(weights, np.float32).T
    table_columns, columns_used = _select_columns(all_weights.any(axis=1), pretrained_sizes)
    used_weights = all_weights[table_columns]
    feature_ids = [table.locations[column][0] for column in table_columns]
    column_encoders = _encode_one_hot(feature_ids, list(pretrained_sizes))
    total_weights = np.maximum(np.abs(all_weights).sum(axis=0), 1e-6)
    return TagPriors(
        is_usable=used_weights[:, : len(tags)].any(axis=0),
        columns_used=columns_used,
        means=table.means[table_columns],
        deviations=table.deviations[table_columns],
        column_encoders=column_encoders,
        weights=used_weights,
        encoder_shares=column_encoders.T @ np.abs(used_weights) / total_weights,
        biases=np.array(biases, np.float32),
        competitor_groups=_encode_one_hot(competitor_kinds, groups),
        competition=_COMPETITION * _encode_one_hot(kinds, groups).T,
        speech_rates=np.array([profile.speech_rate for profile in profiles], np.float32),
    )


def _select_columns(is_needed: Array, pretrained_sizes: Mapping[str, int]) -> tuple[Array, Array]:
    """Return the needed output table columns that the layout has, in its order, and its mask."""
    offsets = list(accumulate(pretrained_sizes.values(), initial=0))
    offsets_by_id = dict(zip(pretrained_sizes, offsets, strict=False))
    table_columns = np.full(offsets[-1], -1)
    for column, (feature_id, index) in enumerate(load_output_table().locations):
        if is_needed[column] and index < pretrained_sizes.get(feature_id, 0):
            table_columns[offsets_by_id[feature_id] + index] = column
    columns_used = table_columns >= 0
    return table_columns[columns_used], columns_used


def _encode_one_hot(values: Sequence[str], categories: Sequence[str]) -> Array:
    """Return float32 (values, categories). A value that is not a category has a row of zeros."""
    matches: Array = np.array(values, str)[:, None] == np.array(categories, str)
    return matches.astype(np.float32)
