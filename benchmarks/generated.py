"""Large catalogues of generated songs, cached between runs in .tools/catalogues."""

import csv
import shutil

import numpy as np

from benchmarks.harness import ROOT, write_rows
from tests.support.audio import synthesise_music, write_audio
from tests.support.processes import make_environment, run_timbrel
from timbrel.common.core.musical_keys import KEY_NAMES

CACHE_DIRECTORY = ROOT / ".tools" / "catalogues"
STYLE_COUNT, FACTOR_COUNT, DIMENSION_COUNT, BATCH_SIZE = 300, 10, 64, 10_000
TAG_COUNTS = {"genre": 100, "mood": 100}


def write_songs(song_count):
    """Write a manifest and its `.npy` vectors, unless cached, and return the manifest's path.

    Each artist has ten songs and one style. Latent factors determine both vectors and tags.
    """
    manifest = CACHE_DIRECTORY / f"{song_count}.csv"
    if manifest.with_suffix(".npy").exists():
        return manifest
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    styles = rng.normal(size=(STYLE_COUNT, FACTOR_COUNT))
    projection = rng.normal(size=(FACTOR_COUNT, DIMENSION_COUNT))
    tag_weights = {
        name: rng.normal(size=(FACTOR_COUNT, count)) / 2 for name, count in TAG_COUNTS.items()
    }
    vectors = []
    with manifest.open("w") as file:
        file.write(f"id,artist,title,{','.join(TAG_COUNTS)}\n")
        for start in range(0, song_count, BATCH_SIZE):
            artists = styles[rng.integers(STYLE_COUNT, size=BATCH_SIZE // 10)]
            artists += 0.4 * rng.normal(size=artists.shape)
            factors = np.repeat(artists, 10, axis=0)
            factors += 0.3 * rng.normal(size=factors.shape)
            noise = 0.3 * rng.normal(size=(BATCH_SIZE, DIMENSION_COUNT))
            vectors.append((factors @ projection + noise).astype(np.float32))
            columns = []
            for name, weights in tag_weights.items():
                scores = factors @ weights + rng.gumbel(size=(BATCH_SIZE, TAG_COUNTS[name]))
                top_tags = (-scores).argsort(axis=1)[:, :3].tolist()
                columns.append(["; ".join(f"{name} {tag}" for tag in tags) for tags in top_tags])
            for index, cells in enumerate(zip(*columns, strict=True), start):
                file.write(f"song-{index},artist {index // 10},title {index},{','.join(cells)}\n")
    np.save(manifest.with_suffix(".npy"), np.vstack(vectors))
    return manifest


def build_add_arguments(song_count):
    manifest = write_songs(song_count)
    return "add", manifest, "--vectors", manifest.with_suffix(".npy"), "--feature-id", "generated"


def prepare_trained_home(song_count):
    home = CACHE_DIRECTORY / f"home-{song_count}"
    if not (home / "trained").exists():
        run_timbrel(*build_add_arguments(song_count), env=make_environment(home=home))
        run_timbrel("train", env=make_environment(home=home))
        (home / "trained").touch()
    return home


def prepare_search_home(song_count):
    """Return a trained home of generated songs with a tempo and a key, and its manifest."""
    home = CACHE_DIRECTORY / f"search-home-{song_count}"
    manifest = home.with_suffix(".csv")
    if not (home / "trained").exists():
        source, rng = write_songs(song_count), np.random.default_rng(0)
        tempos = rng.normal(120, 25, song_count).clip(50, 200).round(1).tolist()
        with source.open() as source_file, manifest.open("w") as file:
            rows, writer = csv.reader(source_file), csv.writer(file)
            writer.writerow([*next(rows), "bpm", "key"])
            keys = rng.choice(KEY_NAMES, song_count)
            writer.writerows(
                [*row, *cells] for row, *cells in zip(rows, tempos, keys, strict=False)
            )
        vectors = home.with_suffix(".npy")
        np.save(vectors, np.load(source.with_suffix(".npy"))[:song_count])
        env = make_environment(home=home)
        run_timbrel("add", manifest, "--vectors", vectors, "--feature-id", "generated", env=env)
        run_timbrel("train", env=env)
        (home / "trained").touch()
    return home, manifest


def prepare_library(song_count):
    """Return a home, and the directory of its songs' files: copies of 100 clips, ten an album."""
    root = CACHE_DIRECTORY.resolve() / f"library-{song_count}"
    home, music_directory = root / "home", root / "music"
    if not (root / "added").exists():
        music_directory.mkdir(parents=True, exist_ok=True)
        clips = [
            write_audio(root / f"{seed}.mp3", synthesise_music(2.7, seed=seed), bit_rate=8000)
            for seed in range(100)
        ]
        with write_songs(song_count).open() as file:
            header, *rows = csv.reader(file)
        for number, row in enumerate(rows):
            row[0] = music_directory / row[1] / f"{row[2]}.mp3"
            row[0].parent.mkdir(exist_ok=True)
            shutil.copyfile(clips[number % len(clips)], row[0])
        manifest = write_rows(root / "songs.csv", [["path", *header[1:]], *rows])
        for source in (manifest, music_directory):
            run_timbrel("add", source, env=make_environment(home=home))
        (root / "added").touch()
    return home, music_directory
