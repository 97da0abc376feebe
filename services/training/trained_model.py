"""A trainer's result, before it is indexed and stored."""

from dataclasses import dataclass
from typing import Any

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType
from timbrel.index.spaces import Space


@dataclass(frozen=True)
class TrainedModel:
    detector_type: str
    ranker_type: str
    approximate_index_type: IndexType  # What IndexType.AUTO selects for a large space.
    parts: dict[str, Any]  # Dataclasses of arrays, by their directory in the model.
    points: Array
    spaces: dict[str, Space]
    settings: dict[str, Any]
