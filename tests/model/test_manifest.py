import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.core.arrays import encode_vector
from timbrel.common.storage.blobs import LocalBlobStore
from timbrel.concept.detector import load_detector
from timbrel.index.spaces import SPACES_FILE, read_spaces
from timbrel.model.manifest import FORMAT, ComponentTypes, Model, ModelManifest, ModelWriter
from timbrel.model.pretrained import concatenate_pretrained_outputs

FORMAT_1_BACKUP = Path(__file__).parents[1] / "formats" / "backup-1.tar.xz"
ENTRIES = {
    "version": "v1",
    "preset": "best",
    "created": 1,
    "sequence": 2,
    "feature_ids": ["toy"],
    "dimensions": 8,
    "songs": 3,
    "tags": 4,
    "settings": {},
    "components": {"detector": "future", "ranker": "blend", "index": "ivf"},
    "pretrained_columns": [["second", 2], ["first", 1]],
}


@pytest.fixture
def blobs(tmp_path):
    return LocalBlobStore(str(tmp_path))


def write_model(blobs, entries, format_version=FORMAT, spaces=None):
    writer = ModelWriter(blobs, "v1")
    with writer.create_file(SPACES_FILE) as path:
        path.write_text(json.dumps(spaces))
    writer.write_manifest(entries, format_version)


def test_model_manifest_reads_the_stored_keys(blobs):
    write_model(blobs, ENTRIES)
    components, columns = ComponentTypes("future", "blend", "ivf"), [("second", 2), ("first", 1)]
    expected = ModelManifest("v1", "best", 1, 2, ["toy"], 8, 3, 4, {}, components, columns)
    assert Model(blobs, "v1").manifest == expected


def test_model_derives_the_components_of_format_1(blobs):
    components = {}
    with tarfile.open(FORMAT_1_BACKUP) as backup:
        for name in backup.getnames():
            if "models/" in name and name.endswith("manifest.json"):
                write_model(blobs, json.load(backup.extractfile(name)), format_version=1)
                manifest = Model(blobs, "v1").manifest
                components[manifest.preset] = manifest.components
                assert manifest.pretrained_columns == [("musicnn-msd-1", 50), ("musicnn-mtt-1", 50)]
    assert components == {
        "best": ComponentTypes("kernel_ridge", "blend", "ivf"),
        "paper": ComponentTypes("pmcd", "tdv", "annoy"),
    }


@pytest.mark.parametrize(
    ("format_version", "changes"),
    [(2, {"songs": "three"}), (2, {"components": None}), (1, {"preset": "unknown"})],
)
def test_model_rejects_an_invalid_manifest(blobs, format_version, changes):
    write_model(blobs, ENTRIES | changes, format_version)
    with assert_raises_reason(Reason.CORRUPT_DATA, "manifest.json"):
        Model(blobs, "v1")


def test_load_detector_names_an_unknown_component_type(blobs):
    write_model(blobs, ENTRIES)
    with assert_raises_reason(Reason.FORMAT_TOO_NEW, "'future'.*kernel_ridge, pmcd"):
        load_detector(Model(blobs, "v1"))


def test_read_spaces_rejects_an_invalid_entry(blobs):
    entry = {"space": {"columns": [0]}, "folder": "space-0", "effort": 0}
    write_model(blobs, ENTRIES, spaces={"*": entry})
    with assert_raises_reason(Reason.CORRUPT_DATA, "spaces.json"):
        read_spaces(Model(blobs, "v1"), np.zeros((3, 2)))


def test_concatenate_pretrained_outputs_follows_the_column_order_and_fills_zeros():
    vectors = {"a": [0.5], "b": [0.25, 1], "unused": [9]}
    encoded = {name: encode_vector(np.array(vector)) for name, vector in vectors.items()}
    outputs = concatenate_pretrained_outputs(encoded, {"b": 2, "missing": 2, "a": 1})
    assert outputs.tolist() == [0.25, 1, 0, 0, 0.5]
    assert concatenate_pretrained_outputs(encoded, {}).size == 0
