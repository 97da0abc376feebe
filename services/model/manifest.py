"""A model's manifest, and the reader and writer of its files."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct, field

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.artifact import MANIFEST, ArtifactReader, ArtifactWriter
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.keys import format_model_prefix

FORMAT = 2


class ComponentTypes(Struct, frozen=True):
    """Keys of the registries `DETECTORS`, `RANKERS` and `INDEXES`.

    spaces.json has each space's own index type, since a small space may be searched exactly.
    """

    detector: str = field(name="detector")
    ranker: str = field(name="ranker")
    index: str = field(name="index")


class ModelManifest(Struct, frozen=True):
    version: str = field(name="version")
    preset: str = field(name="preset")
    created: int = field(name="created")
    # The sequence number of the last catalogue change in the training data.
    sequence: int = field(name="sequence")
    feature_ids: list[str] = field(name="feature_ids")
    dimensions: int = field(name="dimensions")
    songs: int = field(name="songs")
    tags: int = field(name="tags")
    settings: dict[str, Any] = field(name="settings")
    components: ComponentTypes = field(name="components")
    # The feature id and column count of each block of pretrained outputs, in column order.
    pretrained_columns: list[tuple[str, int]] = field(name="pretrained_columns")
    # The number of songs with a tag in each attribute. Empty in format 1.
    labelled_counts: dict[str, int] = field(name="labelled_songs", default_factory=dict)

    @property
    def feature_id(self) -> str:
        return "+".join(self.feature_ids)


class ModelWriter(ArtifactWriter):
    def __init__(self, blobs: BlobStore, version: str) -> None:
        super().__init__(blobs, format_model_prefix(version))


class Model(ArtifactReader):
    def __init__(self, blobs: BlobStore, version: str) -> None:
        super().__init__(blobs, format_model_prefix(version))
        self._version = version
        try:
            if not version.replace("-", "").isalnum():
                raise FileNotFoundError(version)
            entries = self._read_manifest(dict[str, Any], f"Model {version}", FORMAT)
            if entries["format"] == 1:
                entries |= _derive_format_2_entries(entries.get("preset"))
            self.manifest = msgspec.convert(entries, ModelManifest)
        except FileNotFoundError:
            raise TimbrelError(Reason.MODEL_NOT_FOUND, f"There is no model {version}.") from None
        except msgspec.ValidationError as error:
            raise self._make_corruption_error(MANIFEST) from error

    def has_arrays(self, name: str) -> bool:
        return any(file_name.startswith(f"{name}/") for file_name in self._checksums)

    def read_json[Schema](self, name: str, schema: type[Schema]) -> Schema:
        """Return the content of the file `name`, validated against `schema`."""
        with self.fetch_file(name) as path:
            try:
                return msgspec.json.decode(path.read_bytes(), type=schema)
            except msgspec.DecodeError as error:
                raise self._make_corruption_error(name) from error

    def get_component[Component](self, registry: Mapping[str, Component], name: str) -> Component:
        """Return the implementation of a component type that this model names."""
        if name not in registry:
            raise TimbrelError(
                Reason.FORMAT_TOO_NEW,
                f"Model {self._version} needs the component type {name!r}; this release has "
                f"{', '.join(registry)}. Upgrade Timbrel.",
            )
        return registry[name]

    def _make_corruption_error(self, name: str) -> TimbrelError:
        return TimbrelError(
            Reason.CORRUPT_DATA,
            f"Model {self._version} is corrupt: {name} is missing or damaged. "
            "Switch to another with `timbrel models switch`, or train again.",
        )


def _derive_format_2_entries(preset: object) -> dict[str, Any]:
    """Return what format 1 leaves implicit. The values are literals, since they never change."""
    components_by_preset = {
        "best": {"detector": "kernel_ridge", "ranker": "blend", "index": "ivf"},
        "paper": {"detector": "pmcd", "ranker": "tdv", "index": "annoy"},
    }
    return {
        "components": components_by_preset.get(str(preset)),
        "pretrained_columns": [("musicnn-msd-1", 50), ("musicnn-mtt-1", 50)],
    }
