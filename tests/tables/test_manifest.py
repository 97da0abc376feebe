import csv
from pathlib import Path

import pytest

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.tables.manifest import Manifest, ManifestSong, ManifestTag

ATTRIBUTES = ["genre", "mood", "instrument"]


def open_manifest(directory, content, attributes=ATTRIBUTES, **options):
    path = directory / "songs.csv"
    path.write_text(content, encoding="utf-8")
    return Manifest(path, attributes, **options)


def test_manifest_converts_a_row_to_a_song(tmp_path):
    manifest = open_manifest(
        tmp_path,
        "id,path,artist,title,genre,tags,user,fold\n"
        "007,audio/a.mp3,AC/DC,T.N.T.,rock; pop/rock,1975,ann,3\n"
        "008,,,,,,,\n",
    )
    tags = (
        ManifestTag("rock", "genre", "ann"),
        ManifestTag("pop/rock", "genre", "ann"),
        ManifestTag("1975", "", "ann"),
    )
    assert manifest.columns == ["id", "path", "artist", "title", "genre", "tags", "user"]
    assert manifest.ignored == ["fold"]
    assert list(manifest.songs) == [
        ManifestSong(
            2,
            "007",
            str(tmp_path / "audio/a.mp3"),
            "AC/DC",
            "T.N.T.",
            tags,
            user="ann",
            has_explicit_id=True,
        ),
        ManifestSong(3, "008", "", "", "", (), has_explicit_id=True),
    ]


@pytest.mark.parametrize(
    ("path_text", "address"),
    [
        ("./x/../a.mp3", "{directory}/a.mp3"),
        ("/music//a.mp3", "/music/a.mp3"),
        ("audio\\a.mp3", "{directory}/audio/a.mp3"),
        ("~/a.mp3", "/home/ann/a.mp3"),
        ("~\\x\\a.mp3", "/home/ann/x/a.mp3"),
        ("~root.mp3", "{directory}/~root.mp3"),
        ("file:///music/caf%C3%A9%201.mp3", "/music/café 1.mp3"),
        ("s3://bucket/x/../a b.mp3", "s3://bucket/x/../a b.mp3"),
    ],
)
def test_manifest_uses_the_absolute_address_as_default_id(
    tmp_path, monkeypatch, path_text, address
):
    monkeypatch.setenv("HOME", "/home/ann")
    (song,) = open_manifest(tmp_path, f"path\n{path_text}\n").songs
    assert song.id == song.address == address.format(directory=tmp_path)


def test_manifest_keeps_a_backslash_in_an_existing_name(tmp_path):
    (tmp_path / "AC\\DC.mp3").touch()
    (song,) = open_manifest(tmp_path, "path\nAC\\DC.mp3\n").songs
    assert song.address == str(tmp_path / "AC\\DC.mp3")


def test_manifest_does_not_resolve_symlinks(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path)
    (song,) = open_manifest(Path("link"), "path\na.mp3\n").songs
    assert song.id == str(tmp_path / "link/a.mp3")


def test_manifest_matches_heading_aliases(tmp_path):
    manifest = open_manifest(tmp_path, "Song ID,File,Artist Name,Genres,Tag,Name,Location\n")
    assert manifest.columns == ["id", "path", "artist", "genre", "tags", "title"]
    assert manifest.ignored == ["Location"]


def test_manifest_reads_a_custom_attribute_column(tmp_path):
    (song,) = open_manifest(tmp_path, "id,Dance Style,mood\n1,tango,sad\n", ["dance_style"]).songs
    assert song.tags == (ManifestTag("tango", "dance_style", ""),)


def test_manifest_ignores_titles_when_choosing_separators(tmp_path):
    (song,) = open_manifest(tmp_path, 'id,title,genre\n1,"a; b, c","rock, pop"\n').songs
    assert (song.title, [tag.text for tag in song.tags]) == ("a; b, c", ["rock", "pop"])


def test_manifest_keeps_duplicate_ids_and_skips_totals(tmp_path):
    songs = open_manifest(tmp_path, "artist,id,plays\nx,b,1\nx,a,1\nx,b,1\nTotal,,3\n").songs
    assert [song.id for song in songs] == ["b", "a", "b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("artist,name\na,b\n", "no column named id or path; found 'artist', 'name'"),
        ("Audio Path,File Path\n", "line 1: .* both name the column path"),
    ],
)
def test_manifest_requires_an_id_or_path(tmp_path, content, cause):
    with assert_raises_reason(Reason.BAD_TABLE, match=cause):
        list(open_manifest(tmp_path, content).songs)


def test_manifest_accepts_a_header_without_rows(tmp_path):
    assert list(open_manifest(tmp_path, "id,genre\n").songs) == []


@pytest.mark.parametrize("name", ["panda4q", "lastfm-tags"])
def test_manifest_keeps_every_tag_of_real_tables(shared_data, name):
    path = shared_data / name / "songs.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row, song in zip(rows, Manifest(path, ATTRIBUTES).songs, strict=True):
        cells = [row[column] for column in ("genre", "mood", "tags") if row.get(column)]
        assert song.id == row["id"]
        assert "; ".join(tag.text for tag in song.tags) == "; ".join(cells)


def format_tags(song):
    return [f"{tag.attribute}:{tag.text}" for tag in song.tags]


def test_manifest_fails_only_the_row_without_an_id_or_path(tmp_path):
    first, second = open_manifest(tmp_path, "id,path,genre\n,,pop\n1,,rock\n").songs
    assert first.error.reason is Reason.BAD_TABLE
    assert "line 2: this row has neither an id nor a path" in first.error.message
    assert (second.id, second.error) == ("1", None)


def test_manifest_keeps_the_user_of_a_row_without_tags(tmp_path):
    (song,) = open_manifest(tmp_path, "id,user,tags\ns1,alice,\n").songs
    assert (song.user, song.tags) == ("alice", ())


def test_manifest_chooses_the_separator_for_each_column(tmp_path):
    content = (
        "id,genre,mood,instrument,tags\n"
        '1,jazz; soul,"calm, warm",sax|piano,"late\nnight"\n'
        '2,"sad, slow","dark, drum & bass","harp, small",Unknown\n'
        '3,"Unknown; #N/A",-,oboe|N/A,\n'
    )
    assert list(map(format_tags, open_manifest(tmp_path, content).songs)) == [
        [
            "genre:jazz",
            "genre:soul",
            "mood:calm",
            "mood:warm",
            "instrument:sax",
            "instrument:piano",
            ":late",
            ":night",
        ],
        ["genre:sad, slow", "mood:dark", "mood:drum & bass", "instrument:harp, small", ":Unknown"],
        ["instrument:oboe"],
    ]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Deep House, Tech House", ["Deep House", "Tech House"]),
        ("Rock, Drum & Bass", ["Rock", "Drum & Bass"]),
        ("Rock|Pop", ["Rock", "Pop"]),
        ("Rock,\r\nPop", ["Rock", "Pop"]),
        ("Folk, World, & Country", ["Folk, World, & Country"]),
        ("AC/DC; R&B/Soul", ["AC/DC", "R&B/Soul"]),
        ("Unknown; Other; (255); #N/A; N/A; -", []),
        ("ジャズ;طرب;Рок;1980;no;null;NA", ["ジャズ", "طرب", "Рок", "1980", "no", "null", "NA"]),
        ("<script>;=SUM(A1);\x1b[31m", ["<script>", "=SUM(A1)", "\x1b[31m"]),
    ],
)
def test_manifest_parses_an_attribute_cell(tmp_path, cell, expected):
    (song,) = open_manifest(tmp_path, f'id,genre\n1,"{cell}"\n').songs
    assert [tag.text for tag in song.tags] == expected


def test_manifest_applies_column_map_before_aliases(tmp_path):
    column_map = {"cat no": "id", "Feel": "Mood", "Vibe": "mood", "Style": "ignore"}
    content = "Cat No.,ID,Feel,Vibe,Mood 2,Style,Notes\n007,1,calm,warm,dark,x,y\n"
    manifest = open_manifest(tmp_path, content, column_map=column_map)
    assert manifest.column_mapping == {
        "Cat No.": "id",
        "Feel": "mood",
        "Vibe": "mood",
        "Mood 2": "mood",
    }
    assert manifest.ignored == ["ID", "Style", "Notes"]
    (song,) = manifest.songs
    assert (song.id, format_tags(song)) == ("007", ["mood:calm", "mood:warm", "mood:dark"])


def test_manifest_applies_column_map_to_json_lines(tmp_path):
    content = '{"ref": "1", "feel": "calm"}\n{"mood": ["dark"], "ref": "2", "feel": "warm"}\n'
    manifest = open_manifest(tmp_path, content, column_map={"ref": "id", "feel": "mood"})
    assert list(map(format_tags, manifest.songs)) == [["mood:calm"], ["mood:dark", "mood:warm"]]


@pytest.mark.parametrize(
    ("options", "reason", "cause"),
    [
        (
            {"column_map": {"Fel": "mood"}},
            Reason.BAD_TABLE,
            "no column named 'Fel'; found .*'Feel'",
        ),
        ({"column_map": {"Feel": "moood"}}, Reason.BAD_REQUEST, "unknown field 'moood'.* mood,"),
        ({"column_map": {"Feel": "id", "id": "id"}}, Reason.BAD_TABLE, "both name the column id"),
        ({"sheet": "Tracks"}, Reason.BAD_TABLE, "not a workbook"),
        ({"audio_root": "/absent/directory"}, Reason.BAD_REQUEST, "not a directory"),
    ],
)
def test_manifest_rejects_invalid_options(tmp_path, options, reason, cause):
    with assert_raises_reason(reason, match=cause):
        open_manifest(tmp_path, "id,Feel\n1,calm\n", **options)


def test_manifest_reads_an_attribute_that_is_named_like_a_field(tmp_path):
    (song,) = open_manifest(tmp_path, "id,key,location\n1,Am,/x\n", ["key", "location"]).songs
    assert (song.key, song.address, format_tags(song)) == ("Am", "", ["key:Am", "location:/x"])


def test_manifest_ignores_a_location_that_is_not_a_path(tmp_path):
    manifest = open_manifest(tmp_path, "Filename,Location\na.mp3,London\n")
    assert manifest.ignored == ["Location"]
    assert [song.address for song in manifest.songs] == [str(tmp_path / "a.mp3")]
