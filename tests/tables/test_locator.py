import unicodedata

import pytest

from timbrel.common.core.errors import Reason
from timbrel.tables.locator import AudioLocator

FILE = unicodedata.normalize("NFD", "Björk/Début/01 Étoile.flac")


def locate_files(directory, names, texts, *, has_root):
    """Create the files `names`, and return each text's relative path or its error reason."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    arguments = ("/absent", str(directory)) if has_root else (str(directory), None)
    results = map(AudioLocator(*arguments, lambda: texts).locate_file, texts)
    return [
        error.reason if error else path.removeprefix(f"{directory}/") for path, error in results
    ]


@pytest.mark.parametrize("has_root", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Björk/Début/01 Étoile.flac",
        "BJÖRK\\début\\01 étoile.FLAC",
        "Björk/Début/01 Étoile",
        "D:\\Music\\Björk\\Début\\01 Étoile.flac",
        '"D:\\Music\\Björk\\Début\\01 Étoile.flac"',
        "\\\\nas\\music\\Björk\\Début\\01 Étoile.flac",
        "Macintosh HD:Users:ann:Music:Björk:Début:01 Étoile.flac",
        "/Users/ann/Music/Björk/Début/01 Étoile.flac",
        "/Volumes/Disk/Björk/Début/01 Étoile.flac",
        "file://localhost/C:/Music/Bj%C3%B6rk/D%C3%A9but/01%20%C3%89toile.flac",
        "file://nas/music/Bj%C3%B6rk/D%C3%A9but/01%20%C3%89toile.flac",
        "file://{directory}/Bj%C3%B6rk/D%C3%A9but/01%20%C3%89toile.flac",
        "{directory}/Björk/Début/01 Étoile.flac",
    ],
)
def test_locate_file_resolves_paths_from_other_systems(tmp_path, text, has_root):
    names = [FILE, "Other/01 Étoile.flac", FILE.replace(".flac", ".lrc")]
    texts = [text.format(directory=tmp_path)]
    assert locate_files(tmp_path, names, texts, has_root=has_root) == [FILE]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("AC:DC/a.mp3", "HD:Music:AC/DC:a.mp3"),
        ("Live: One.mp3", "Live: One.mp3"),
        ("Why_.mp3", "Why?.mp3"),
        ("R.E.M/a.mp3", "R.E.M./a.mp3"),
    ],
)
def test_locate_file_matches_characters_that_a_system_forbids(tmp_path, name, text):
    assert locate_files(tmp_path, [name], [text], has_root=False) == [name]


def test_locate_file_searches_the_audio_root_by_name(tmp_path):
    names = "a/one.mp3 a/Vol.2.wav a/two.mp3 b/two.mp3 b/three.mp3 b/three.wav #recycle/one.mp3"
    expected = {
        "one.mp3": "a/one.mp3",
        "ONE": "a/one.mp3",
        "one.wav": "a/one.mp3",
        "Vol.2": "a/Vol.2.wav",
        "b/two.mp3": "b/two.mp3",
        "two.mp3": Reason.BAD_SONG,
        "three": Reason.BAD_SONG,
        "three.wav": "b/three.wav",
        "four.mp3": Reason.AUDIO_UNREADABLE,
        "s3://bucket/one.mp3": "s3://bucket/one.mp3",
    }
    results = locate_files(tmp_path, names.split(), list(expected), has_root=True)
    assert results == list(expected.values())


def test_locate_file_gives_a_file_only_to_the_best_matching_row(tmp_path):
    texts = ["C:\\A\\01.mp3", "C:\\B\\01.mp3", "C:\\A\\02.mp3", "C:\\B\\02.mp3"]
    results = locate_files(tmp_path, ["B/01.mp3", "02.mp3"], texts, has_root=True)
    assert results == [Reason.BAD_SONG, "B/01.mp3", Reason.BAD_SONG, Reason.BAD_SONG]


def test_locate_file_prefers_the_exact_name_and_rejects_a_tie(tmp_path):
    results = locate_files(tmp_path, ["a.mp3", "A.mp3"], ["A.mp3", "a.MP3"], has_root=False)
    assert results == ["A.mp3", Reason.BAD_SONG]


def test_locate_file_survives_a_symlink_loop(tmp_path):
    (tmp_path / "loop").symlink_to(".")
    assert locate_files(tmp_path, ["x/a.mp3"], ["a"], has_root=True) == ["x/a.mp3"]
