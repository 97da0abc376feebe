"""The result of one build: an immutable artifact in the blob store."""

from dataclasses import dataclass

import msgspec

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import Preset
from timbrel.common.storage.artifact import MANIFEST, ArtifactReader, ArtifactWriter, store_as
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.keys import format_groups_prefix

FORMAT = 1
NAMES, SCORES = "names.json", "scores"


class Names(msgspec.Struct, frozen=True):
    """The row names of `Scores`. `users`, `songs` and `tags` are sorted."""

    users: list[str] = msgspec.field(name="users")  # "" stands for all taggings without a user.
    songs: list[str] = msgspec.field(name="songs")
    tags: list[str] = msgspec.field(name="tags")
    artists: list[str] = msgspec.field(name="artists")  # One per song; "" if unknown.
    titles: list[str] = msgspec.field(name="titles")  # Likewise.
    tag_by_key: dict[str, str] = msgspec.field(name="tag_by_key")

    def __post_init__(self) -> None:
        if not len(self.songs) == len(self.artists) == len(self.titles):
            raise ValueError("songs, artists and titles must have the same length.")


@dataclass(frozen=True)
class Scores:
    """Non-negative arrays whose last axis is the groups, in descending order of strength."""

    strength: Array = store_as("strength")
    stability: Array = store_as("stability")
    users: Array = store_as("users")
    songs: Array = store_as("songs")
    tags: Array = store_as("tags")


class GroupsManifest(msgspec.Struct, frozen=True):
    sequence: int = msgspec.field(name="sequence")  # The last catalogue change in the build.
    pseudonym_key: str = msgspec.field(name="pseudonym_key")
    note: str = msgspec.field(name="note")
    summary: dict[str, int | str] = msgspec.field(name="summary")  # The preset, and counts.

    def __post_init__(self) -> None:
        if self.summary.get("preset") not in Preset:
            raise ValueError(f"summary.preset must be one of {', '.join(Preset)}.")

    @property
    def preset(self) -> Preset:
        return Preset(str(self.summary["preset"]))


def save_groups(
    blobs: BlobStore, version: str, manifest: GroupsManifest, names: Names, scores: Scores
) -> None:
    writer = ArtifactWriter(blobs, format_groups_prefix(version))
    with writer.create_file(NAMES) as path:
        path.write_bytes(msgspec.json.encode(names))
    writer.save_arrays(SCORES, scores)
    writer.write_manifest(manifest, FORMAT)


class GroupsArtifact(ArtifactReader):
    """A missing, damaged or invalid file raises CORRUPT_DATA."""

    def __init__(self, blobs: BlobStore, version: str) -> None:
        super().__init__(blobs, format_groups_prefix(version))
        try:
            self.manifest = self._read_manifest(GroupsManifest, "The groups' manifest", FORMAT)
        except FileNotFoundError as error:
            raise self._make_corruption_error(MANIFEST) from error

    def load_names(self) -> Names:
        with self.fetch_file(NAMES) as path:
            try:
                return msgspec.json.decode(path.read_bytes(), type=Names)
            except ValueError as error:
                raise self._make_corruption_error(NAMES) from error

    def load_scores(self) -> Scores:
        return self.load_arrays(SCORES, Scores)

    def _make_corruption_error(self, name: str) -> TimbrelError:
        return TimbrelError(
            Reason.CORRUPT_DATA,
            f"The groups are corrupt: {name} is missing or damaged. "
            "Rebuild them with `timbrel groups build`.",
        )
