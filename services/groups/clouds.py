"""The paper's clouds: each group's top items, down-weighted if they occur in many groups."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import Preset

CLOUD_SIZE = 20
# An item must score above this fraction of its group's maximum to enter the cloud.
MIN_RELATIVE_SCORE = 0.01
PRIMARY_GROUP_RATIO = 2
TAGS_IN_NAME = 3

type Cloud = dict[str, float]  # Weights by name, in descending order.


def select_top_items(
    scores: Array, names: Sequence[str], excluded_rows: Collection[int] = ()
) -> list[Cloud]:
    """Return one unweighted cloud for each column of `scores`, (items, groups)."""
    clouds = []
    for column in scores.T:
        rows = np.flatnonzero(column > MIN_RELATIVE_SCORE * column.max())
        rows = rows[~np.isin(rows, list(excluded_rows))]
        top_rows = rows[np.argsort(-column[rows], kind="stable")[:CLOUD_SIZE]]
        clouds.append({names[row]: float(column[row]) for row in top_rows})
    return clouds


def weight_clouds(clouds: Sequence[Cloud], *, keep_in_primary_group: bool) -> list[Cloud]:
    """Divide each score by the number of clouds that contain the item, and drop frequent items.

    That removes `pop` even from the pop group. `keep_in_primary_group` exempts an item in the group
    where it scores highest, if that exceeds `PRIMARY_GROUP_RATIO` times its mean in the others.
    """
    scores_by_name = defaultdict(list)
    for cloud in clouds:
        for name, score in cloud.items():
            scores_by_name[name].append(score)

    def count_occurrences(name: str, score: float) -> int:
        *others, maximum = sorted(scores_by_name[name])
        is_primary = score == maximum and score * len(others) > PRIMARY_GROUP_RATIO * sum(others)
        return 1 if keep_in_primary_group and is_primary else len(scores_by_name[name])

    max_occurrences = max(2, len(clouds) / 4)
    weighted_clouds = []
    for cloud in clouds:
        counts = {name: count_occurrences(name, score) for name, score in cloud.items()}
        names = [name for name in cloud if counts[name] <= max_occurrences] or cloud
        weighted_clouds.append(
            _normalise_cloud({name: cloud[name] / counts[name] for name in names})
        )
    return weighted_clouds


WEIGHTING_BY_PRESET = {
    Preset.BEST: partial(weight_clouds, keep_in_primary_group=True),
    Preset.PAPER: partial(weight_clouds, keep_in_primary_group=False),
}


def build_artist_cloud(song_cloud: Cloud, artist_by_song: Mapping[str, str]) -> Cloud:
    """Return a cloud in which an artist's weight is the maximum over their songs."""
    weights = {artist_by_song[song]: weight for song, weight in reversed(song_cloud.items())}
    weights.pop("", None)
    return _normalise_cloud(weights)


def generate_group_names(tag_clouds: Sequence[Cloud]) -> list[str]:
    """Return unique names from the top tags. A collision adds more tags, or the group's id."""
    names: list[str] = []
    for group_id, cloud in enumerate(tag_clouds, start=1):
        tags = list(cloud)
        candidates = [", ".join(tags[:count]) for count in range(TAGS_IN_NAME, 2 * TAGS_IN_NAME)]
        unused = (candidate for candidate in candidates if candidate not in names)
        names.append(next(unused, f"{candidates[0]} ({group_id})"))
    return names


def _normalise_cloud(weights: Mapping[str, float]) -> Cloud:
    """Return `weights` in descending order, scaled to a maximum of 1."""
    names = sorted(weights, key=lambda name: -weights[name])
    return {name: weights[name] / weights[names[0]] for name in names}
