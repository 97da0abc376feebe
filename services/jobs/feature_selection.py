"""Choose the features to train on, from those that the catalogue's songs have."""

from dataclasses import dataclass

import numpy as np

from timbrel.catalog.db import features
from timbrel.catalog.db.database import Connection
from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.feature_ids import TAG_NAMES

# A feature is used if one song lacks it, or at most this fraction, such as unreadable files.
MAX_MISSING_FRACTION = 0.1


@dataclass(frozen=True)
class FeatureSelection:
    song_mask: Array
    feature_ids: list[str]
    pretrained_ids: list[str]
    # For each audio feature that is not used, the number of songs that lack it.
    missing_counts: dict[str, int]


def select_features(
    db: Connection,
    song_numbers: Array,
    is_tagged: Array,
    audio_feature_ids: list[str],
    user_feature_id: str,
) -> FeatureSelection:
    """Select `user_feature_id` or, if it is empty, the features that most songs have."""

    def read_song_mask(feature_id: str) -> Array:
        numbers = np.fromiter(features.iterate_song_numbers(db, feature_id), int)
        return np.isin(song_numbers, numbers)

    user_ids = features.list_user_feature_ids(db)
    if user_feature_id and user_feature_id not in user_ids:
        hint = f"Stored ids: {', '.join(user_ids)}" if user_ids else "Add them with --vectors"
        message = f"No vectors have the feature id {user_feature_id!r}. {hint}."
        raise TimbrelError(Reason.WRONG_FEATURE_ID, message)
    candidates = [
        FeatureSelection(read_song_mask(name), [name], [], {})
        for name in ([user_feature_id] if user_feature_id else user_ids)
    ]
    if not user_feature_id:
        masks = {name: read_song_mask(name) for name in (*audio_feature_ids, *TAG_NAMES)}
        candidates.insert(0, _select_audio_features(masks, is_tagged, audio_feature_ids))
    selection = max(candidates, key=lambda candidate: candidate.song_mask.sum())
    if not selection.song_mask.any():
        problem = "No song has audio or a vector" if len(song_numbers) else "The catalogue is empty"
        raise TimbrelError(Reason.NOT_ENOUGH_DATA, f"{problem}. Add songs with `timbrel add`.")
    return selection


def _select_audio_features(
    masks: dict[str, Array], is_tagged: Array, feature_ids: list[str]
) -> FeatureSelection:
    """`masks` has the songs with each of `feature_ids`, and with each network's outputs."""
    song_mask = max((masks[name] for name in feature_ids), key=np.count_nonzero)

    def has_coverage(mask: Array, required_mask: Array) -> bool:
        missing_count, total = (required_mask & ~mask).sum(), required_mask.sum()
        return bool(missing_count <= max(total > 1, MAX_MISSING_FRACTION * total))

    usable_ids = {
        name
        for name, mask in masks.items()
        if has_coverage(mask, song_mask) and has_coverage(mask, song_mask & is_tagged)
    }
    return FeatureSelection(
        song_mask,
        [name for name in feature_ids if name in usable_ids],
        [name for name in TAG_NAMES if name in usable_ids],
        {
            name: int((song_mask & ~masks[name]).sum())
            for name in feature_ids
            if name not in usable_ids
        },
    )
