"""The teaching order against a random one, on panda4q: python -m benchmarks.teaching [OPTIONS]

Each seed holds out a third of the artists. The data set's labels stand in for the reviewer, who
takes a song at a time, accepts all of its tags, and rejects its other suggestions. The teaching
order starts without a model, and trains after each round.
"""

import argparse
from contextlib import closing, contextmanager
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import ROOT, open_temporary_client
from benchmarks.quality import add_rows, write_table
from benchmarks.zero_shot import ATTRIBUTES_BY_DATA_SET, MIN_TAG_SONGS, list_row_tags, read_rows
from timbrel.catalog.db import features, songs
from timbrel.catalog.db.database import Database
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.arrays import decode_vector, encode_vector
from timbrel.common.storage.blobs import open_blob_store
from timbrel.jobs.analysis import list_current_analysis_hashes
from timbrel.vocabulary.spelling import compute_tag_key

DATA_SET = "panda4q"
ATTRIBUTES = ATTRIBUTES_BY_DATA_SET[DATA_SET]
ROUND_SONGS = 50
RUNS = (("teaching", 150), ("random", 150), ("random", 200))


def load_vectors(path, rows):
    """Return each song's vectors by feature id. `path` caches them as a matrix for each feature."""
    if not path.exists():
        with open_temporary_client() as client:
            add_rows(client, DATA_SET, rows, ())
            with closing(Database(Path(client.settings.home))) as database, database.read() as db:
                numbers = [songs.require_song(db, row["id"]).number for row in rows]
                vectors = [features.read_song_vectors(db, number) for number in numbers]
        names = set.intersection(*map(set, vectors))
        matrices = {name: [decode_vector(song[name]) for song in vectors] for name in names}
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, ids=[row["id"] for row in rows], **matrices)
    with np.load(path) as file:
        matrices = dict(file)
    song_ids = matrices.pop("ids").tolist()
    return {
        song_id: {name: encode_vector(matrix[index]) for name, matrix in matrices.items()}
        for index, song_id in enumerate(song_ids)
    }


def store_songs(client, rows, vectors):
    """Add `rows` without tags, as if their audio had been analysed."""
    settings = client.settings
    analysis_hash = list_current_analysis_hashes(settings)[0]
    store = CatalogStore(Path(settings.home), open_blob_store(settings.blob_address), lambda: None)
    with closing(store), store.write_and_publish() as db:
        for row in rows:
            song_id = row["id"]
            song = songs.SongRow(None, song_id, row["artist"], audio_hash=song_id)
            songs.save_song(db, song._replace(analysis_hash=analysis_hash))
            features.insert_features(db, [(song_id, *item) for item in vectors[song_id].items()])


@contextmanager
def open_catalogue(all_rows, pool_rows, vectors):
    tags = sorted({tag for row in all_rows for tag in list_row_tags(row, ATTRIBUTES)})
    with open_temporary_client(workers=1) as client:
        vocabulary = write_table(client, "tags.csv", [("attribute", "tag"), *tags])
        client.set_vocabulary(vocabulary, closed=True)
        store_songs(client, pool_rows, vectors)
        yield client


def review_songs(client, rows):
    decisions = []
    for row in rows:
        items = client.list_review_queue(song_id=row["id"], omit_evidence=True)
        decisions += [(row["id"], item.attribute, item.tag, "reject") for item in items]
        decisions += [(row["id"], *tag, "accept") for tag in list_row_tags(row, ATTRIBUTES)]
    client.review_tags(decisions)
    client.train()


def review_in_teaching_order(client, pool_rows, song_count):
    remaining = {row["id"]: row for row in pool_rows}
    for _ in range(song_count // ROUND_SONGS):
        items = client.list_review_queue(order="teaching", page_size=1000, omit_evidence=True)
        song_ids = (key for key, _ in groupby(item.song_id for item in items) if key in remaining)
        review_songs(client, list(map(remaining.pop, islice(song_ids, ROUND_SONGS))))


def measure_average_precision(client, all_rows, test_rows):
    """Average over the tags that MIN_TAG_SONGS of the data set have, and any held-out song."""

    def list_keys(row):
        return {(name, compute_tag_key(text)) for name, text in list_row_tags(row, ATTRIBUTES)}

    all_keys, test_keys = (
        [key for row in all_rows for key in list_keys(row)],
        [*map(list_keys, test_rows)],
    )
    keys = sorted(key for key in set().union(*test_keys) if all_keys.count(key) >= MIN_TAG_SONGS)
    scores = [
        {
            (attribute.name, compute_tag_key(tag.name)): tag.score
            for attribute in response.attributes
            for tag in attribute.tags
        }
        for response in client.recommend_batch(ids=[row["id"] for row in test_rows], all=True)
    ]
    return average_precision_score(
        [[key in song for key in keys] for song in test_keys],
        [[song.get(key, 0) for key in keys] for song in scores],
    )


def simulate_seed(rows, vectors, seed):
    """Yield the AP of each of RUNS."""
    rng = np.random.default_rng(seed)
    artists = sorted({row["artist"] for row in rows})
    test_artists = set(rng.permutation(artists)[: len(artists) // 3].tolist())
    test_rows = [row for row in rows if row["artist"] in test_artists]
    pool_rows = [row for row in rng.permutation(rows) if row["artist"] not in test_artists]
    for order, song_count in RUNS:
        with open_catalogue(rows, pool_rows, vectors) as client:
            if order == "teaching":
                review_in_teaching_order(client, pool_rows, song_count)
            else:
                review_songs(client, pool_rows[:song_count])
            store_songs(client, test_rows, vectors)
            yield measure_average_precision(client, rows, test_rows)


def run_simulation(features_path, seed_count):
    rows, results = read_rows(DATA_SET), []
    vectors = load_vectors(features_path, rows)
    print("seed", *(f"{order} {song_count}" for order, song_count in RUNS), sep="\t")
    for seed in range(seed_count):
        results.append(list(simulate_seed(rows, vectors, seed)))
        print(seed, *(f"{value:.4f}" for value in results[-1]), sep="\t", flush=True)
    print("mean", *(f"{value:.4f}" for value in np.mean(results, axis=0)), sep="\t")
    differences = np.array(results) @ [1, 0, -1]
    error = differences.std(ddof=1) / np.sqrt(seed_count)
    print(f"First less last: {differences.mean():+.4f}, with a standard error of {error:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=Path, default=ROOT / ".tools" / f"{DATA_SET}.npz")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    run_simulation(arguments.features, arguments.seeds)
