import base64
import subprocess
import sys

import mutagen
import numpy as np
import pytest
from mutagen import apev2, flac, id3, mp4

from tests.support.audio import synthesise_music, write_audio
from tests.support.tag_blocks import build_ape, build_id3v1, build_id3v2, build_lyrics3v2
from timbrel.audio.metadata import AudioMetadata, read_metadata
from timbrel.common.core import limits

ARTISTS, TITLE, ALBUM = ["AC/DC", "Björk"], "夜", "Début"
DATE, BPM, KEY = "1993-07-05", "128", "F#m"
GENRES, MOODS = ("R&B/Soul", "Folk, World, & Country", "ジャズ"), ("calm", "warm")
# Random bytes contain false frame headers, as a real picture does.
COVER = b"\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(100_000)


def write_clip(directory, suffix, **options):
    return write_audio(directory / f"a{suffix}", np.tile(synthesise_music(3), (2, 1)), **options)


@pytest.fixture(scope="module")
def read_blocks(tmp_path_factory):
    """A function that reads the metadata of an MP3 between the bytes `prefix` and `suffix`."""
    path = write_clip(tmp_path_factory.mktemp("clip"), ".mp3", options={"id3v2_version": "0"})
    frames = path.read_bytes()

    def read_with_blocks(prefix=b"", suffix=b""):
        path.write_bytes(prefix + frames + suffix)
        return read_metadata(path)

    return read_with_blocks


def write_id3_tags(path):
    file = mutagen.File(path)
    if file.tags is None:
        file.add_tags()
    for frame, text in (
        (id3.TPE1, ARTISTS),
        (id3.TIT2, TITLE),
        (id3.TCON, GENRES),
        (id3.TMOO, MOODS),
        (id3.TALB, ALBUM),
        (id3.TDRC, DATE),
        (id3.TBPM, BPM),
        (id3.TKEY, KEY),
    ):
        file.tags.add(frame(encoding=3, text=text if isinstance(text, str) else list(text)))
    file.tags.add(id3.APIC(mime="image/png", data=COVER))
    file.save()


def write_vorbis_comments(path):
    file = mutagen.File(path)
    file.update(ARTIST=ARTISTS, Title=TITLE, GENRE=list(GENRES), MOOD=list(MOODS))
    file.update(ALBUM=ALBUM, DATE=DATE, BPM=BPM, INITIALKEY=KEY)
    picture = flac.Picture()
    picture.mime, picture.data = "image/png", COVER
    if isinstance(file, flac.FLAC):
        file.add_picture(picture)
    else:
        file["metadata_block_picture"] = base64.b64encode(picture.write()).decode()
    file.save()


def write_mp4_tags(path):
    file = mutagen.File(path)
    file.update(
        {"©ART": ARTISTS, "©nam": TITLE, "©gen": list(GENRES), "covr": [mp4.MP4Cover(COVER)]}
    )
    file["----:com.apple.iTunes:MOOD"] = [mood.encode() for mood in MOODS]
    file.update({"©alb": ALBUM, "©day": DATE, "tmpo": [int(BPM)]})
    file["----:com.apple.iTunes:initialkey"] = [KEY.encode()]
    file.save()


def write_ape_tags(path):
    tags = apev2.APEv2()
    tags.update(Artist=ARTISTS, Title=TITLE, Genre=list(GENRES), Mood=list(MOODS))
    tags.update(Album=ALBUM, Year=DATE, BPM=BPM, InitialKey=KEY)
    tags["Cover Art (Front)"] = b"a.png\0" + COVER
    tags.save(path)


def write_asf_tags(path):
    file = mutagen.File(path)
    file.update(
        {"Author": ARTISTS, "Title": TITLE, "WM/Genre": list(GENRES), "WM/Mood": list(MOODS)}
    )
    file.update({"WM/AlbumTitle": ALBUM, "WM/Year": DATE})
    file.update({"WM/BeatsPerMinute": BPM, "WM/InitialKey": KEY})
    file.save()


@pytest.mark.parametrize(
    ("suffix", "write_tags"),
    [
        *((suffix, write_id3_tags) for suffix in (".mp3", ".wav", ".aiff")),
        *((suffix, write_vorbis_comments) for suffix in (".flac", ".ogg", ".opus")),
        *((suffix, write_ape_tags) for suffix in (".wv", ".mp3", ".aac")),
        (".m4a", write_mp4_tags),
        (".wma", write_asf_tags),
    ],
)
def test_read_metadata_reads_every_field_and_keeps_the_hash(tmp_path, suffix, write_tags):
    path = write_clip(tmp_path, suffix)
    untagged = read_metadata(path)
    assert untagged == AudioMetadata(untagged.audio_hash, "", "", (), ())
    write_tags(path)
    path = path.rename(tmp_path / "moved")
    content = path.read_bytes()
    metadata = read_metadata(path)
    assert (metadata.audio_hash, metadata.artist, metadata.title) == (
        untagged.audio_hash,
        "AC/DC; Björk",
        TITLE,
    )
    assert (metadata.album, metadata.year, metadata.bpm, metadata.key) == (ALBUM, 1993, 128, KEY)
    assert (sorted(metadata.genres), sorted(metadata.moods)) == (sorted(GENRES), sorted(MOODS))
    assert path.read_bytes() == content


def test_read_metadata_reads_matroska_tags(tmp_path):
    metadata = read_metadata(
        write_clip(tmp_path, ".webm", artist="A", title="B", genre="rock; pop", mood="sad")
    )
    assert metadata == AudioMetadata(metadata.audio_hash, "A", "B", ("rock", "pop"), ("sad",))


@pytest.mark.parametrize(("version", "frame_id"), [(2, "TCO"), (3, "TCON"), (4, "TCON")])
@pytest.mark.parametrize(
    ("text", "genres"),
    [
        (b"(17)", ("Rock",)),
        (b"17", ("Rock",)),
        (b"(0)", ("Blues",)),
        (b"(143)", ("Salsa",)),
        (b"191", ("Psybient",)),
        (b"(17) rock", ("Rock",)),
        (b"(51)(39)", ("Techno-Industrial", "Noise")),
        (b"(4)Eurodisco", ("Disco", "Eurodisco")),
        (b"(RX)(CR)", ("Remix", "Cover")),
        (b"21\0Eurodisco\0RX", ("Ska", "Eurodisco", "Remix")),
        (b"(55)((I think)", ("Dream", "(I think)")),
        (b"(255)", ()),
        (b"(200)(12)Dub", ("Dub",)),
        (b"1980\080s", ("1980", "80s")),
        (b"(17)\nPop", ("Rock", "Pop")),
    ],
)
def test_read_metadata_resolves_id3_genres(read_blocks, version, frame_id, text, genres):
    assert read_blocks(build_id3v2(version, **{frame_id: text})).genres == genres


@pytest.mark.parametrize(
    ("text", "genres"),
    [
        ("rock; pop", ("rock", "pop")),
        ("Deep House, Tech House", ("Deep House", "Tech House")),
        ("Rock|Pop\r\nJazz", ("Rock", "Pop", "Jazz")),
        ("AC/DC;R&B/Soul;pop/rock", ("AC/DC", "R&B/Soul", "pop/rock")),
        ("Folk, World, & Country", ("Folk, World, & Country",)),
        ("Unknown;Other;(255);#N/A;N/A;-", ()),
        ("ジャズ;طرب;Рок;1980;no;null;NA", ("ジャズ", "طرب", "Рок", "1980", "no", "null", "NA")),
        ("<script>;=SUM(A1)", ("<script>", "=SUM(A1)")),
    ],
)
@pytest.mark.parametrize("suffix", [".mp3", ".flac"])
def test_read_metadata_splits_lists_and_drops_placeholders(tmp_path, suffix, text, genres):
    metadata = read_metadata(write_clip(tmp_path, suffix, genre=text, mood=text))
    assert metadata.genres == metadata.moods == genres


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".webm"])
def test_read_metadata_appends_styles_to_genres(tmp_path, suffix):
    path = write_clip(tmp_path, suffix, genre="Electronic", STYLE="Deep House; electronic")
    assert read_metadata(path).genres == ("Electronic", "Deep House")


@pytest.mark.parametrize("file_encoding", ["cp1252", "utf-8", "utf-8-sig"])
def test_read_metadata_repairs_legacy_encodings(read_blocks, file_encoding):
    expected = "Café \u2019n\u2019 Roll"
    content = expected.encode(file_encoding)
    assert read_blocks(build_id3v2(3, TPE1=content)).artist == expected
    assert read_blocks(build_id3v2(4, encoding=3, TPE1=content)).artist == expected
    assert read_blocks(suffix=build_id3v1(artist=content)).artist == expected
    assert read_blocks(suffix=build_ape(1000, has_header=False, Artist=content)).artist == expected


def test_read_metadata_removes_byte_order_marks(read_blocks):
    content = b"\0\0".join(f"\ufeff{text}".encode("utf-16") for text in ("17", "calm"))
    metadata = read_blocks(build_id3v2(encoding=1, TCON=content, TMOO=content))
    assert (metadata.genres, metadata.moods) == (("Rock", "calm"), ("17", "calm"))


def test_read_metadata_selects_the_richest_block_for_each_field(read_blocks):
    metadata = read_blocks(
        build_id3v2(TIT2=b"Newest", TPE1=b"The Long Na", TCON=b"Rock", TMOO=b"Unknown")
        + build_id3v2(3, TIT2=b"An older title", TBPM=b"97,5 BPM"),
        build_ape(Artist=b"The Long Name", Genre=b"Nu Jazz\0Downtempo", Mood=b"calm")
        + build_lyrics3v2(b"la")
        + build_id3v2(has_footer=True, TKEY=b"Am")
        + build_id3v1(b"Newest and longer", b"The Long Name and more", b"Album", b"1999", 17),
    )
    assert metadata == AudioMetadata(
        metadata.audio_hash,
        artist="The Long Name",
        title="Newest",
        genres=("Nu Jazz", "Downtempo"),
        moods=("calm",),
        album="Album",
        year=1999,
        bpm=97.5,
        key="Am",
        legacy_audio_hash=metadata.legacy_audio_hash,
    )


def test_read_metadata_fills_only_gaps_from_riff_info(tmp_path):
    path = write_clip(tmp_path, ".wav", artist="??????", genre="Rock; Pop", album="From INFO")
    file = mutagen.File(path)
    file.add_tags()
    file.tags.add(id3.TPE1(encoding=1, text="Пример"))
    file.tags.add(id3.TCON(encoding=1, text="Рок"))
    file.save(v2_version=3)
    metadata = read_metadata(path)
    assert (metadata.artist, metadata.genres, metadata.album) == ("Пример", ("Рок",), "From INFO")


@pytest.mark.parametrize("text", [b"0", b"0000", b"-5", b"nan", b"inf", b"99999", b"unknown"])
def test_read_metadata_ignores_an_invalid_year_or_bpm(read_blocks, text):
    metadata = read_blocks(build_id3v2(3, TYER=text, TBPM=text))
    assert (metadata.year, metadata.bpm) == (0, 0)


def test_read_metadata_imports_no_repair_library_for_ascii(tmp_path):
    script = (
        "import pathlib, sys\n"
        "from timbrel.audio.metadata import read_metadata\n"
        "assert 'av' not in sys.modules\n"
        "assert read_metadata(pathlib.Path(sys.argv[1])).genres == ('Rock',)\n"
        "assert not {'ftfy', 'mutagen.mp4'} & sys.modules.keys()"
    )
    path = write_clip(tmp_path, ".mp3", artist="Band", genre="Rock")
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_read_metadata_fills_only_gaps_from_id3v1(tmp_path):
    path = write_clip(tmp_path, ".mp3", genre="Shoegaze Revival")
    original = read_metadata(path)
    with path.open("ab") as file:
        file.write(build_id3v1(b"Old", genre=17))
    assert read_metadata(path) == AudioMetadata(original.audio_hash, "", "Old", original.genres, ())
    id3.delete(path, delete_v1=False)
    assert read_metadata(path).genres == ("Rock",)


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".m4a", ".wav", ".webm"])
def test_read_metadata_decodes_invalid_utf_8(tmp_path, suffix):
    path = write_clip(tmp_path, suffix, title="XXXX-end", genre="jazz")
    audio_hash = read_metadata(path).audio_hash
    path.write_bytes(path.read_bytes().replace(b"XXXX-end", b"\xff\xed\xa0\x80-end"))
    metadata = read_metadata(path)
    assert (metadata.audio_hash, metadata.genres) == (audio_hash, ("jazz",))
    assert metadata.title.encode().endswith(b"-end")
    path.write_bytes(path.read_bytes().replace(b"\xff\xed\xa0\x80-end", b"Caf\xe9-end"))
    assert read_metadata(path).title == "Café-end"


def test_read_metadata_survives_a_corrupt_tag_block(tmp_path):
    path = write_clip(tmp_path, ".flac", genre="jazz")
    audio_hash, content = read_metadata(path).audio_hash, path.read_bytes()
    offset = content.lower().index(b"genre=jazz")
    path.write_bytes(content[: offset - 4] + b"\xff" * 4 + content[offset:])
    assert read_metadata(path).audio_hash == audio_hash


def test_read_metadata_limits_text_lengths(tmp_path):
    metadata = read_metadata(
        write_clip(tmp_path, ".flac", title="t" * 9000, genre="jazz;" + "g" * 300)
    )
    assert (len(metadata.title), metadata.genres) == (limits.MAX_TEXT_LENGTH, ("jazz",))


def test_read_metadata_agrees_across_real_formats(shared_data):
    paths = [path for path in shared_data.glob("formats/mediafile/full.*") if path.suffix != ".wma"]
    assert len(paths) == 12
    for path in paths:
        metadata = read_metadata(path)
        assert (metadata.artist, metadata.title, metadata.genres) == (
            "the artist",
            "full",
            ("the genre",),
        ), path
        assert (metadata.album, metadata.year) == ("the album", 2001), path
