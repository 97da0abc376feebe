import pytest

from timbrel.tables.descriptors import parse_bpm, parse_year


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, 121.5) for text in ["121.5", "0121,50 BPM", "ca. 121.5", "1.215E+02"]),
        ("\uff11\uff12\uff11", 121),
        ("120-124", 120),
        *((text, 0) for text in ["", "0", "-5", "fast", "#DIV/0!", "NaN", "1e999", "12000"]),
    ],
)
def test_parse_bpm_reads_the_first_number_in_range(text, expected):
    assert parse_bpm(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, 1999) for text in ["1999", "1999.0", "1999-03-01", "1/3/1999", "19990301"]),
        *((text, 0) for text in ["", "99", "0000", "25000"]),
    ],
)
def test_parse_year_reads_years_and_dates(text, expected):
    assert parse_year(text) == expected
