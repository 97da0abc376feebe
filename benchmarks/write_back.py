"""Writing tags to 1,000 files, against a loop that copies each and saves it with mutagen.

`python -m benchmarks.write_back FILE_COUNT` runs it at another size.
"""

import csv
import os
import shutil
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import mutagen
import numpy as np
from mutagen.id3 import TCON, TMOO

from benchmarks.harness import Row, list_clips, measure_seconds, open_temporary_client
from tests.support.audio import write_audio

TRACK_SECONDS = 180
ROUND_COUNT = 3


def build_recordings(directory):
    """Return a real 30 s clip, and a track that repeats it in three formats, by description."""
    clip = list_clips(100)[0]
    with av.open(str(clip)) as container:
        frames = [frame.to_ndarray() for frame in container.decode(audio=0)]
    samples = np.resize(np.concatenate(frames, axis=1)[0], TRACK_SECONDS * 22_050)
    recordings = {"30 s MP3 clips": clip}
    for name, suffix in (("MP3", ".mp3"), ("FLAC", ".flac"), ("AAC", ".m4a")):
        path = write_audio(directory / f"track{suffix}", samples, rate=22_050, title="Track")
        recordings[f"3 min {name} tracks"] = path
    return recordings


def save_with_mutagen(paths, *, sync):
    for path in paths:
        file = mutagen.File(copy := shutil.copy2(path, f"{path}.copy{path.suffix}"))
        if file.tags is None:
            file.add_tags()
        if path.suffix == ".mp3":
            file["TCON"], file["TMOO"] = TCON(text=["jazz", "swing"]), TMOO(text=["calm"])
        else:
            file["©gen" if path.suffix == ".m4a" else "genre"] = ["jazz", "swing"]
        file.save()
        if sync:
            with open(copy, "rb") as saved:
                os.fsync(saved.fileno())
        os.replace(copy, path)


def measure_recording(client, recording, directory, file_count):
    """Return the median seconds of Timbrel, of the loop, and of the loop with an fsync."""
    paths = [directory / f"{index}{recording.suffix}" for index in range(file_count)]
    with (manifest := directory / "songs.csv").open("w", newline="") as file:
        rows = [(path, "jazz; swing", "calm") for path in paths]
        csv.writer(file).writerows([("path", "genre", "mood"), *rows])

    def reset_files():
        for path in paths:
            shutil.copyfile(recording, path)
        os.sync()

    def write_tags():
        report = client.write_tags(directory, apply=True)
        assert [result.status for result in report.files] == ["written"] * file_count

    rounds = []
    for _ in range(ROUND_COUNT):
        reset_files()
        client.add(manifest)
        seconds = [measure_seconds(write_tags, 1)]
        for sync in (False, True):
            reset_files()
            seconds.append(
                measure_seconds(lambda sync=sync: save_with_mutagen(paths, sync=sync), 1)
            )
        rounds.append(seconds)
    return map(median, zip(*rounds, strict=True))


def run_benchmark(file_count=1000):
    with TemporaryDirectory() as sources, open_temporary_client() as client:
        for description, recording in build_recordings(Path(sources)).items():
            with TemporaryDirectory() as directory:
                seconds, *peers = measure_recording(client, recording, Path(directory), file_count)
            work = f"Writing tags to {file_count:,} {description}; a copy and a mutagen save"
            yield Row(work, seconds, peers[0], "s")
            yield Row(f"{work}, with fsync", seconds, peers[1], "s")


if __name__ == "__main__":
    for row in run_benchmark(*map(int, sys.argv[1:])):
        print(row, flush=True)
