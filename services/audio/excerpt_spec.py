"""The excerpts that a caller requests. This module does not import PyAV."""

from dataclasses import dataclass

from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError


@dataclass(frozen=True)
class ExcerptSpec:
    """The sample rate, in hertz, and the length of each mono excerpt."""

    sample_rate: int
    sample_count: int

    @property
    def seconds(self) -> float:
        return self.sample_count / self.sample_rate


def validate_segment_seconds(segment_seconds: float) -> None:
    if not limits.MIN_SEGMENT_SECONDS <= segment_seconds <= limits.MAX_AUDIO_SECONDS:
        raise TimbrelError(
            Reason.BAD_REQUEST,
            f"segment_seconds must be from {limits.MIN_SEGMENT_SECONDS} "
            f"to {limits.MAX_AUDIO_SECONDS:,}; got {segment_seconds:g}.",
        )
