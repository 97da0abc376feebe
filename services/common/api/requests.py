"""Validation of job requests, for the client, the catalog and the job handlers."""

from timbrel.common.core.limits import MAX_RANK
from timbrel.common.core.options import IndexType, Preset, parse_option
from timbrel.common.core.validation import validate_count
from timbrel.v1.catalog_pb2 import TrainRequest
from timbrel.v1.groups_pb2 import BuildGroupsRequest


def validate_train_request(request: TrainRequest) -> tuple[Preset, IndexType]:
    preset = parse_option("preset", request.preset, Preset.BEST)
    return preset, parse_option("index", request.index, IndexType.AUTO)


def validate_groups_request(request: BuildGroupsRequest) -> tuple[Preset, int]:
    """Return the preset, and the rank or 0."""
    preset = parse_option("preset", request.preset, Preset.BEST)
    return preset, validate_count("rank", request.rank, default=0, maximum=MAX_RANK)
