"""What the index service and its callers must agree on."""

import xxhash

from timbrel.common.core.arrays import Array, encode_vector
from timbrel.common.core.errors import Reason, TimbrelError

# Stored space names. Every other space is named after an attribute.
ALL_SONGS = "*"
TAGGED_SONGS = "#"
# Stands for a model's version before the first training.
NO_MODEL_VERSION = "pretrained"
# Decoders and processors round differently, so one audio's vectors differ by this relative error.
COPY_TOLERANCE = 1e-5


def compute_fingerprint(features: Array) -> int:
    """Return the hash by which the index recognises a catalogued song's feature vector."""
    return xxhash.xxh3_64_intdigest(encode_vector(features))


def make_song_not_found_error(song_id: str) -> TimbrelError:
    message = f"No song has the id {song_id!r}, or it lacks the features that the model uses."
    return TimbrelError(Reason.SONG_NOT_FOUND, message)
