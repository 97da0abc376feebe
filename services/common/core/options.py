"""The enumerated options of training, of building groups and of the review queue."""

from enum import StrEnum

from timbrel.common.core.errors import Reason, TimbrelError


class Preset(StrEnum):
    BEST = "best"
    PAPER = "paper"


class IndexType(StrEnum):
    """With AUTO, training chooses by the number of songs and the preset."""

    AUTO = "auto"
    EXACT = "exact"
    ANNOY = "annoy"
    IVF = "ivf"


class ReviewOrder(StrEnum):
    CONFIDENCE = "confidence"
    SONG = "song"
    TEACHING = "teaching"


def parse_option[Option: StrEnum](name: str, value: str, default: Option) -> Option:
    """Return the member of `default`'s enum that the request field `name` selects."""
    options = type(default)
    try:
        return options(value or default)
    except ValueError:
        message = f"{name} must be one of {', '.join(options)}; got {value[:40]!r}."
        raise TimbrelError(Reason.BAD_REQUEST, message) from None
