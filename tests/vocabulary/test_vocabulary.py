import json

import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.vocabulary.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"attributes": "genre"}', r"Expected `array`, got `str` - at `\$.attributes`"),
        ('{"blocked": "sexy"}', r"\$.blocked"),
        ('{"concepts": {"genre": "jazz"}}', r"\$.concepts"),
        ('{"anchors": {"genre": [1]}}', r"\$.anchors"),
        ('{"aliases": {"rap": null}}', r"\$.aliases"),
        ('{"overrides": []}', r"\$.overrides"),
        ('{"atributes": []}', "unknown field `atributes`"),
        (r'{"\ud800": []}', "not valid"),
        ("[]", "Expected `object`"),
        ("{", "line 1 column 2"),
        pytest.param("[" * 1_000_000, "not valid", id="deep nesting"),
    ],
)
def test_vocabulary_rejects_invalid_caller_json_and_names_the_key(text, cause):
    with assert_raises_reason(Reason.BAD_REQUEST, match=cause):
        Vocabulary.parse_request_json(text)


def test_vocabulary_defaults_omitted_keys():
    assert Vocabulary.parse_request_json('{"blocked": ["sexy"]}') == Vocabulary(blocked=("sexy",))


@pytest.mark.parametrize("attributes", [list("genre"), [], ["user", "", "\ud800"]])
def test_vocabulary_round_trips_everything_that_format_1_accepted(attributes):
    stored = json.dumps(
        {
            "attributes": attributes,
            "concepts": {name: ["é"] for name in attributes},
            "anchors": {name: [] for name in attributes},
            "aliases": {"\udc80": ""},
            "blocked": ["s", "e", "x", "y"],
            "overrides": {"slow": "not an attribute"},
        }
    )
    assert Vocabulary.from_json(stored).to_json() == stored


def test_vocabulary_reports_invalid_stored_json_as_corrupt():
    with assert_raises_reason(Reason.CORRUPT_DATA, match="attributes"):
        Vocabulary.from_json('{"attributes": 1}')
