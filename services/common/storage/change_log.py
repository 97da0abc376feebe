"""What the catalog publishes in the blob store, so that replicas work while it is down.

The head names the current model. The change log holds every song that changed, in order.
"""

from collections.abc import Iterator

import msgspec
from google.protobuf.message import DecodeError

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_format
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.keys import CHANGES, FORMAT_1_HEAD, HEAD, format_change_key
from timbrel.v1.model_pb2 import Change, Changes

FORMAT = 1
# The first release fails on any other key, so its replicas read a head of their own in a rollout.
FORMAT_1_HEAD_FIELDS = "model", "sequence", "vocabulary", "groups", "format"


class Head(msgspec.Struct, frozen=True):
    """The schema of the head. Readers ignore unknown keys, so fields may be added."""

    model: str = ""
    sequence: int = 0
    vocabulary: str = ""
    groups: str = ""
    rejections: str = ""  # The version of the rejections' blob, or "" if there are none.
    catalogue: str = ""  # The publishing catalogue's random id, or "" in a format 1 head.
    revision: int = 0  # Increases with each change to the catalogue.
    epoch: str = ""  # Changes with each restore, after which sequence numbers may repeat.
    format: int = FORMAT
    song_log: str = ""  # The version of the song log, or "" in a format 1 head.

    @property
    def versions(self) -> list[str]:
        """The versions of the current model and groups, where they exist."""
        return [version for version in (self.model, self.groups) if version]

    @property
    def is_blank(self) -> bool:
        return self.convert_to_format_1() == Head()

    def convert_to_format_1(self) -> Head:
        return Head(**{name: getattr(self, name) for name in FORMAT_1_HEAD_FIELDS})


def read_head(blobs: BlobStore) -> Head:
    return _read_head_blob(blobs, HEAD) or read_format_1_head(blobs)


def read_format_1_head(blobs: BlobStore) -> Head:
    return _read_head_blob(blobs, FORMAT_1_HEAD) or Head()


def write_head(blobs: BlobStore, head: Head) -> None:
    blobs.put(HEAD, msgspec.json.encode(head))
    old_fields = {name: getattr(head, name) for name in FORMAT_1_HEAD_FIELDS}
    blobs.put(FORMAT_1_HEAD, msgspec.json.encode(old_fields))


def _read_head_blob(blobs: BlobStore, key: str) -> Head | None:
    try:
        head = msgspec.json.decode(blobs.get(key), type=Head)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise TimbrelError(Reason.CORRUPT_DATA, f"The blob store's {key} is damaged.") from error
    validate_format("The blob store", head.format, FORMAT)
    return head


def write_changes(blobs: BlobStore, changes: list[Change]) -> None:
    segment = Changes(format=FORMAT, changes=changes)
    blobs.put(format_change_key(changes[-1].sequence), segment.SerializeToString())


def read_changes(blobs: BlobStore, *, after: int) -> Iterator[list[Change]]:
    """Yield the changes since the sequence number `after`, a segment of the log at a time."""
    for key in blobs.list_keys(CHANGES, after=format_change_key(after)):
        try:
            segment = Changes.FromString(blobs.get(key))
        except DecodeError as error:
            message = (
                f"The change log's {key} is damaged. Train again: a new model does not need it."
            )
            raise TimbrelError(Reason.CORRUPT_DATA, message) from error
        validate_format("The change log", segment.format, FORMAT)
        # A segment that was written again after a crash overlaps the one before.
        if changes := [change for change in segment.changes if change.sequence > after]:
            after = changes[-1].sequence
            yield changes


def list_change_keys(blobs: BlobStore, *, up_to: int) -> list[str]:
    return [key for key in blobs.list_keys(CHANGES) if key <= format_change_key(up_to)]
