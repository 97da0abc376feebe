import json

import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.vocabulary.tagset import Tag, TagSet
from timbrel.vocabulary.vocabulary import Vocabulary

STORED = {
    "attributes": ["genre", None],
    "declared": {"": {"zzz": 1}, "genre": {"jazz": 0}},
    "free": {"jazz": 0},
    "names": ["Jazz", "zzz"],
    "songs": [3, 1],
    "vocabulary": Vocabulary().to_json(),
}


def test_tagset_round_trips_the_stored_keys():
    tagset = TagSet.from_json(json.dumps(STORED))
    assert tagset.tags == (Tag("Jazz", "genre", 3), Tag("zzz", None, 1))
    assert tagset.to_json() == json.dumps(STORED)


@pytest.mark.parametrize(
    "change", [{"names": "ab"}, {"songs": [3]}, {"free": {"jazz": "0"}}, {"vocabulary": "[]"}]
)
def test_tagset_reports_invalid_json_as_corrupt_and_names_the_key(change):
    with assert_raises_reason(Reason.CORRUPT_DATA, match=next(iter(change))):
        TagSet.from_json(json.dumps(STORED | change))
