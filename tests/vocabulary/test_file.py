import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.vocabulary.file import read_vocabulary
from timbrel.vocabulary.vocabulary import Vocabulary

HEADER = "tag,attribute,aliases,role\n"
ROWS = """Hip-Hop,genre,rap; urban,concept; anchor
Slow,Tempo,,
jazz,,,concept
sexy,,,blocked
,era,,blocked
,scene,,
"""


def read_vocabulary_text(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "vocabulary.csv"
    path.write_text(text, encoding=encoding)
    return read_vocabulary(path)


def test_read_vocabulary_applies_every_row_type(tmp_path):
    vocabulary = read_vocabulary_text(tmp_path, HEADER + ROWS)
    assert vocabulary == Vocabulary(
        attributes=("genre", "mood", "instrument", "vocal", "usage", "tempo", "scene"),
        concepts={"genre": ("Hip-Hop", "jazz")},
        anchors={"genre": ("Hip-Hop",)},
        aliases={"rap": "Hip-Hop", "urban": "Hip-Hop"},
        blocked=("sexy",),
        overrides={"Hip-Hop": "genre", "Slow": "tempo"},
    )
    assert Vocabulary.from_json(vocabulary.to_json()) == vocabulary
    attributes = [
        vocabulary.find_attribute(text) for text in ("slow songs", "Sexy", "80s", "piano")
    ]
    assert attributes == ["tempo", None, None, "instrument"]


def test_read_vocabulary_accepts_utf16_tsv(tmp_path):
    exported = (HEADER.upper() + ROWS).replace(",", "\t")
    assert read_vocabulary_text(tmp_path, exported, "utf-16") == read_vocabulary_text(
        tmp_path, HEADER + ROWS
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("rock,genre,,banned", "line 2: the role 'banned'"),
        (",genre,rap,", "line 2: the tag is missing"),
        ("rock; pop,genre,,", "line 2: give one tag a row"),
        ("rock,artist,,", "line 2: 'artist' is a manifest's column"),
        ("rock,user,,", "line 2: 'user' is a manifest's column"),
        ("rock,genre; mood,,", "line 2: an attribute is one short name"),
        ("rock,genre,,\nRock,mood,,", "line 3: 'rock' is already under 'genre'"),
        ("rap,,urban,\nsoul,,Urban,", "line 3: 'Urban' already stands for 'rap', on line 2"),
        ("rap,,urban,\nurban,,rap,", "line 3: 'urban' already stands for 'rap'"),
        ("zzyzx,,,concept", "line 2: the concept 'zzyzx' is blocked or has no attribute"),
        ("\n".join(f",{name},,blocked" for name in Vocabulary().attributes), "keep at least one"),
    ],
)
def test_read_vocabulary_reports_cause_and_line(tmp_path, rows, message):
    with assert_raises_reason(Reason.BAD_TABLE, match=message):
        read_vocabulary_text(tmp_path, HEADER + rows)


def test_read_vocabulary_merges_attribute_spellings(tmp_path):
    vocabulary = read_vocabulary_text(tmp_path, HEADER + "a,Genre.,,\nb,sub-genre,,\nc,Subgenre,,")
    assert vocabulary.overrides == {"a": "genre", "b": "sub-genre", "c": "sub-genre"}


def test_read_vocabulary_rejects_a_tag_column_with_only_unknown_columns(tmp_path):
    with assert_raises_reason(Reason.BAD_TABLE, match="no column named attribute"):
        read_vocabulary_text(tmp_path, "tag,colour\nrock,red\n")


def test_read_vocabulary_lists_every_tag_that_is_not_blocked(tmp_path):
    rows = "Jazz,,,\nslow,tempo,,\nRap,,hip hop,\nsexy,,,blocked\nfolk,,,anchor\nRAP,,,\n"
    vocabulary = read_vocabulary_text(tmp_path, f"tag,attribute,aliases,role\n{rows}")
    assert vocabulary.list_tags() == ["slow", "Rap", "Jazz", "folk"]
    assert vocabulary.from_json(vocabulary.to_json()) == vocabulary
    assert read_vocabulary_text(tmp_path, "tag\nrock\n").list_tags() == ["rock"]


def test_read_vocabulary_returns_the_default_without_rows(tmp_path):
    assert read_vocabulary_text(tmp_path, HEADER) == Vocabulary()


def test_read_vocabulary_composes_accents_in_attribute_names(tmp_path):
    vocabulary = read_vocabulary_text(tmp_path, HEADER + "a,e\u0301nergie,,")
    assert vocabulary.overrides == {"a": "\u00e9nergie"}
