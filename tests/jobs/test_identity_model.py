"""Random sequences of file operations and commands, checked against a reference model."""

import shutil
import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import make_settings, write_manifest
from tests.support.processes import make_environment, run_timbrel
from timbrel import Client
from timbrel.v1.song_pb2 import Tagging

GENRES = ["jazz", "folk", "rock"]  # The file tag of each recording.
INDICES = st.integers(0, 1000)


@dataclass
class ModelSong:
    """One copy of a recording. `marker` is an accepted tag that no other song has."""

    recording: int
    marker: str = ""
    explicit_id: str = ""
    decisions: dict[str, bool] = field(default_factory=dict)


class LibraryMachine(RuleBasedStateMachine):
    def __init__(self, recordings, parent_directory):
        super().__init__()
        self.recordings, self.numbers = recordings, count()
        self.directory = Path(tempfile.mkdtemp(dir=parent_directory))
        self.library = self.directory / "library"
        self.client = Client(settings=make_settings(self.directory))
        self.files = {}  # By path below the library.
        self.songs_without_file = []
        for recording in [*range(len(recordings)), 0]:
            self.copy_file(recording)
        self.add_directory(prune=False)

    def teardown(self):
        try:
            self.add_directory(prune=False)
        finally:
            self.client.close()

    def select_name(self, index):
        return sorted(self.files)[index % len(self.files)]

    def create_name(self):
        number = next(self.numbers)
        (self.library / f"album {number % 3}").mkdir(parents=True, exist_ok=True)
        return f"album {number % 3}/{number}.flac"

    @rule(recording=st.integers(0, len(GENRES) - 1))
    def copy_file(self, recording):
        name = self.create_name()
        shutil.copyfile(self.recordings[recording], self.library / name)
        self.files[name] = ModelSong(recording)

    @rule(index=INDICES)
    def move_file(self, index):
        self.rename_file(self.select_name(index), self.create_name())

    @rule(indices=st.lists(INDICES, min_size=2, max_size=3))
    def rotate_files(self, indices):
        names = [self.create_name(), *dict.fromkeys(map(self.select_name, indices))]
        for source, target in zip([*names[1:], names[0]], names, strict=True):
            self.rename_file(source, target)

    def rename_file(self, source, target):
        (self.library / source).rename(self.library / target)
        self.files[target] = self.files.pop(source)

    @rule()
    def move_library(self):
        self.library = self.library.rename(self.directory / f"library {next(self.numbers)}")

    @precondition(lambda self: len(self.files) > 2)
    @rule(index=INDICES)
    def delete_file(self, index):
        name = self.select_name(index)
        (self.library / name).unlink()
        if (song := self.files.pop(name)).marker:
            self.songs_without_file.append(song)

    @rule(prune=st.booleans())
    def add_directory(self, prune):
        assert not self.client.add(self.library, prune=prune).failed
        self.check_songs()

    @rule(index=INDICES, has_id=st.booleans())
    def add_table(self, index, has_id):
        """List every file, as a table that is kept up to date does."""
        song = self.files[self.select_name(index)]
        if has_id and song.marker and not song.explicit_id:
            song.explicit_id = f"id {next(self.numbers)}"
        rows = [
            {"id": song.explicit_id, "path": name, "mood": "calm"}
            for name, song in self.files.items()
        ]
        assert not self.client.add(write_manifest(self.library, rows)).failed
        self.check_songs()

    @rule(index=INDICES, tag=st.sampled_from([*GENRES, "calm"]), decision=st.none() | st.booleans())
    def retag_song(self, index, tag, decision):
        self.add_directory(prune=False)
        name = self.select_name(index)
        option = {True: "add", False: "remove", None: "clear"}[decision]
        self.client.retag(str(self.library / name), **{option: [Tagging(text=tag)]})
        self.files[name].decisions[tag] = decision

    @rule()
    def train_model(self):
        self.client.train()

    @rule()
    def restore_backup(self):
        backup, old_home = self.directory / "backup.tar", self.client.settings.home
        run_timbrel("backup", backup, env=make_environment(home=old_home))
        self.client.close()
        self.client = Client(settings=make_settings(self.directory / str(next(self.numbers))))
        run_timbrel("restore", backup, env=make_environment(home=self.client.settings.home))

    def check_songs(self):
        new_recordings = set()
        for name, song in self.files.items():
            stored = self.client.song(str(self.library / name))
            tags = {tag.text for tag in stored.tags}
            markers = {tag for tag in tags if tag.startswith("marker")}
            if not song.marker and markers:
                # A new file takes over a song of the same recording whose file is gone.
                (former,) = [old for old in self.songs_without_file if old.marker in markers]
                assert former.recording == song.recording
                self.songs_without_file.remove(former)
                song = self.files[name] = former
            elif not song.marker:
                new_recordings.add(song.recording)
                song.marker = f"marker {next(self.numbers)}"
                self.client.retag(stored.id, add=[Tagging(text=song.marker)])
                continue
            accepted = {tag for tag, decision in song.decisions.items() if decision}
            rejected = {tag for tag, decision in song.decisions.items() if decision is False}
            assert markers == {song.marker}
            assert stored.id == (song.explicit_id or str(self.library / name))
            assert stored.title == f"Recording {song.recording}"
            assert (
                accepted
                <= tags
                <= ({GENRES[song.recording], "calm"} - rejected) | accepted | markers
            )
            assert {tag.text for tag in stored.rejected_tags} == rejected
        assert new_recordings.isdisjoint(song.recording for song in self.songs_without_file)
        song_count = len(list(self.client.songs()))
        assert len(self.files) <= song_count <= len(self.files) + len(self.songs_without_file)


@pytest.fixture
def recordings(tmp_path):
    return [
        write_audio(
            tmp_path / f"{genre}.flac",
            synthesise_music(3, seed=number),
            title=f"Recording {number}",
            genre=genre,
        )
        for number, genre in enumerate(GENRES)
    ]


def test_add_keeps_each_decision_with_its_audio(recordings, tmp_path):
    run_state_machine_as_test(
        lambda: LibraryMachine(recordings, tmp_path),
        settings=settings(max_examples=5, stateful_step_count=30, phases=[Phase.generate]),
    )
