import json

import numpy as np
import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.common.core.options import Preset
from timbrel.common.storage.artifact import ArtifactWriter
from timbrel.common.storage.blobs import LocalBlobStore
from timbrel.groups.artifact import GroupsArtifact, Scores, save_groups

# The JSON of format 1.
MANIFEST = {"sequence": 7, "pseudonym_key": "key", "note": "", "summary": {"preset": "paper"}}
NAMES = {
    "users": ["u"],
    "songs": ["s"],
    "tags": ["jazz"],
    "artists": ["Björk"],
    "titles": [""],
    "tag_by_key": {"jazz": "jazz"},
}


def write_artifact(directory, manifest=MANIFEST, names=NAMES):
    """Store arbitrary JSON with valid checksums, and return the blob store."""
    blobs = LocalBlobStore(str(directory))
    writer = ArtifactWriter(blobs, "groups/v1")
    with writer.create_file("names.json") as path:
        path.write_text(json.dumps(names))
    writer.write_manifest(manifest, 1)
    return blobs


def test_save_groups_writes_the_keys_that_were_read(tmp_path):
    blobs = write_artifact(tmp_path)
    artifact = GroupsArtifact(blobs, "v1")
    assert artifact.manifest.preset is Preset.PAPER
    scores = Scores(np.ones(1), np.ones(1), *np.ones((3, 1, 1)))
    save_groups(blobs, "v2", artifact.manifest, artifact.load_names(), scores)

    manifest = json.loads(blobs.get("groups/v2/manifest.json"))
    del manifest["checksums"]
    assert manifest == MANIFEST | {"format": 1}
    assert json.loads(blobs.get("groups/v2/names.json")) == NAMES


@pytest.mark.parametrize(
    "manifest",
    [
        {},
        MANIFEST | {"sequence": "7"},
        MANIFEST | {"pseudonym_key": None},
        MANIFEST | {"summary": {}},
        MANIFEST | {"summary": {"preset": "unknown"}},
    ],
)
def test_groups_artifact_rejects_an_invalid_manifest(tmp_path, manifest):
    blobs = write_artifact(tmp_path, manifest=manifest)
    with assert_raises_reason(Reason.CORRUPT_DATA, "manifest.json"):
        GroupsArtifact(blobs, "v1")


@pytest.mark.parametrize("names", [[], {}, NAMES | {"tags": [1]}, NAMES | {"artists": []}])
def test_load_names_rejects_invalid_names(tmp_path, names):
    artifact = GroupsArtifact(write_artifact(tmp_path, names=names), "v1")
    with assert_raises_reason(Reason.CORRUPT_DATA, "names.json"):
        artifact.load_names()
