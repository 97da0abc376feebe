"""Tables in the layouts that music players, taggers and production-music libraries export."""

from timbrel.tables.manifest import Manifest

ATTRIBUTES = ["genre", "mood", "instrument", "usage"]
ITUNES_HEADINGS = (
    "Name,Artist,Composer,Album,Grouping,Work,Movement Number,Movement Count,Movement Name,Genre,"
    "Size,Time,Disc Number,Disc Count,Track Number,Track Count,Year,Date Modified,Date Added,"
    "Bit Rate,Sample Rate,Volume Adjustment,Kind,Equalizer,Comments,Plays,Last Played,Skips,"
    "Last Skipped,My Rating,Location"
).split(",")


def open_export(directory, lines, *, newline="\r\n", encoding="utf-16", **options):
    path = directory / "export.txt"
    path.write_bytes("".join(line + newline for line in lines).encode(encoding))
    return Manifest(path, ATTRIBUTES, **options)


def format_itunes_row(**cells):
    return "\t".join(cells.get(heading, "") for heading in ITUNES_HEADINGS)


def test_manifest_reads_an_itunes_export(tmp_path):
    (tmp_path / "a.mp3").touch()
    location = "Macintosh HD" + str(tmp_path / "a.mp3").replace("/", ":")
    lines = [
        "\t".join(ITUNES_HEADINGS),
        format_itunes_row(
            Name='"Heroes"', Album="LP", Genre="Rock", Year="1977", Location=location
        ),
        format_itunes_row(Name='"Unpaired', Artist="Band", Genre="Pop"),
        format_itunes_row(Name='12"', Artist="Band"),
    ]
    local, streamed, last = open_export(tmp_path, lines, newline="\r").songs
    assert (local.title, local.album, local.year) == ('"Heroes"', "LP", "1977")
    assert (local.id, local.has_explicit_id) == (str(tmp_path / "a.mp3"), False)
    assert (streamed.id, streamed.address, streamed.error) == ('Band - "Unpaired', "", None)
    assert (streamed.tags[0].text, last.title) == ("Pop", '12"')


def test_manifest_reads_an_mp3tag_export(tmp_path):
    (tmp_path / "LP").mkdir()
    (tmp_path / "LP/a.mp3").touch()
    lines = [
        "Title;Artist;Album;Track;Year;Length;Size;Last Modified;Path;Filename;",
        "Blue;Band;LP;1;2000;214;8,17 MB;19.06.2013;D:\\Music\\LP\\;a.mp3;",
        "build on 06.01.2020 with Mp3tag v3.00 - the universal Tag editor - http://www.mp3tag.de/",
    ]
    manifest = open_export(tmp_path, lines)
    assert manifest.column_mapping["Path"] == manifest.column_mapping["Filename"] == "path"
    assert [(song.title, song.address) for song in manifest.songs] == [
        ("Blue", str(tmp_path / "LP/a.mp3"))
    ]


def test_manifest_reads_a_rekordbox_export_without_paths(tmp_path):
    lines = [
        "#\tArtwork\tTrack Title\tArtist\tAlbum\tGenre\tBPM\tRating\tTime\tKey\tDate Added",
        "1\t\tBlue (Club Mix)\tBand\tLP\tHouse\t125.00\t     \t05:55\t5A\t2021-12-24",
    ]
    (song,) = open_export(tmp_path, lines).songs
    assert (song.id, song.address, song.bpm, song.key) == (
        "Band - Blue (Club Mix)",
        "",
        "125.00",
        "5A",
    )
    audio = tmp_path / "Band - Blue (Club Mix).aiff"
    audio.touch()
    (song,) = open_export(tmp_path, lines, audio_root=tmp_path).songs
    assert song.id == song.address == str(audio)


def test_manifest_reads_a_rekordbox_export_with_file_name_and_location(tmp_path):
    lines = ["#\tTrack Title\tFile Name\tLocation", f"1\tBlue\ta.mp3\t{tmp_path}/LP/a.mp3"]
    (song,) = open_export(tmp_path, lines).songs
    assert song.address == str(tmp_path / "LP/a.mp3")


def test_manifest_reads_a_production_music_sheet(tmp_path):
    (tmp_path / "LIB_01.wav").touch()
    columns = {
        "LIBRARY: Name": "Library",
        "ALBUM: Title": "Cues",
        "ALBUM: Keywords": "album keyword",
        "TRACK: Title": "Blue",
        "TRACK: Display Title": "Blue - Main",
        "TRACK: BPM": "90",
        "TRACK: Genre": "Jazz",
        "TRACK: Instrumentation": "Piano, Bass and Drums",
        "TRACK: Keywords": "calm, lounge",
        "TRACK: Music For": "Dinner",
        "TRACK: Artist(s)": "Band",
        "TRACK: Audio Filename": "LIB_01",
        "CODE: ISRC": "GBAAA0000001",
        "ATTRIBUTE: Mood": "Warm",
    }
    lines = ["\t".join(columns), "\t".join(columns.values())]
    manifest = open_export(tmp_path, lines, encoding="cp1252")
    (song,) = manifest.songs
    assert manifest.ignored == ["LIBRARY: Name", "ALBUM: Keywords", "TRACK: Display Title"]
    assert (song.title, song.artist, song.album, song.bpm) == ("Blue", "Band", "Cues", "90")
    assert song.id == song.address == str(tmp_path / "LIB_01.wav")
    assert [tag[:2] for tag in song.tags] == [
        ("Jazz", "genre"),
        ("Piano", "instrument"),
        ("Bass and Drums", "instrument"),
        ("calm", ""),
        ("lounge", ""),
        ("Dinner", "usage"),
        ("Warm", "mood"),
    ]


def test_manifest_uses_the_isrc_without_an_id_or_path(tmp_path):
    manifest = open_export(tmp_path, ["ISRC,Genre,Sub-genre", "US1,Jazz,Bebop"])
    assert manifest.column_mapping == {"ISRC": "id", "Genre": "genre", "Sub-genre": "genre"}
    (song,) = manifest.songs
    assert (song.id, song.has_explicit_id, len(song.tags)) == ("US1", True, 2)
