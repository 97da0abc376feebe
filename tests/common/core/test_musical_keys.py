import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.common.core.musical_keys import (
    KEY_COUNT,
    compute_camelot_number,
    format_id3_key,
    format_key,
    parse_key,
    validate_key,
)

SPELLINGS = {
    "F# minor": ["F#m", "gbm", "G♭ Minor", " F sharp  min ", "F#:min", "11A", "4m", "11a - Gbm"],
    "C major": ["C", "CM", "c maj.", "B#", "8B", "08b", "1d", "C (8B)"],
    "Bb minor": ["bbm", "A-sharp minor", "3A", "8m", "A#m/Bbm"],
    "B major": ["b", "Cb", "1B", "6d"],
    "Ab major": ["Ab", "G#", "4B"],
}


@pytest.mark.parametrize(("expected", "texts"), SPELLINGS.items())
def test_parse_key_reads_names_and_codes(expected, texts):
    assert {text: format_key(parse_key(text)) for text in texts} == dict.fromkeys(texts, expected)


@pytest.mark.parametrize("text", ["", "o", "H", "0A", "13A", "8C", "5", "D dorian", "Am/C", "bad"])
def test_parse_key_rejects_other_text(text):
    assert parse_key(text) is None


def test_parse_key_inverts_every_format():
    for key_index in range(KEY_COUNT):
        camelot_code = f"{compute_camelot_number(key_index)}{'BA'[key_index // 12]}"
        texts = format_key(key_index), format_id3_key(key_index), camelot_code
        assert set(map(parse_key, texts)) == {key_index}


def test_validate_key_raises_for_an_unknown_key():
    assert validate_key("C") == 0
    with assert_raises_reason(Reason.BAD_REQUEST):
        validate_key("13A")
