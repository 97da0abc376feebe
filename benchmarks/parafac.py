"""Tag-aware groups: `python -m benchmarks.parafac speed|quality|memory`."""

import csv
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import DATA_DIRECTORY, Row, measure_seconds, open_temporary_client
from timbrel.common.core.options import Preset
from timbrel.common.core.settings import Settings
from timbrel.groups.clouds import WEIGHTING_BY_PRESET, select_top_items
from timbrel.groups.discovery import discover_groups
from timbrel.groups.parafac import AlternatingLeastSquares
from timbrel.groups.tensor import SONGS, TAGS, Tensor, deduplicate_triplets, generate_random_factors
from timbrel.groups.triplets import TripletCollector, Triplets
from timbrel.vocabulary.vocabulary import Vocabulary

LASTFM = DATA_DIRECTORY / "lastfm-triplets" / "triplets.csv"
RANK = 20
CORE_COUNT = Settings.read_environment().workers
NPMI_TAG_COUNT = 10


def load_lastfm() -> Triplets:
    with LASTFM.open(encoding="utf-8", newline="") as file:
        users, songs, tags, artists = zip(*list(csv.reader(file))[1:], strict=True)
    collector = TripletCollector()
    collector.add_triplets(users, songs, ((tag, "") for tag in tags))
    collector.add_artists(songs, artists)
    return collector.build_triplets(Vocabulary(), {}, ())


def generate_triplets(size: int, shape: tuple[int, int, int], seed: int = 0) -> np.ndarray:
    """Return (3, size) triplets in RANK topics, each with a few popular items and a long tail."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(RANK, size=size)
    return np.stack(
        [
            (rng.random(size) ** 2 * (row_count // RANK)).astype(int) * RANK + topics
            for row_count in shape
        ]
    )


def run_benchmark() -> list[Row]:
    shape = 20_000, 100_000, 10_000
    tensors = {"lastfm-triplets": load_lastfm().tensor} if LASTFM.exists() else {}
    tensors["2 million triplets"] = Tensor(
        deduplicate_triplets(generate_triplets(2_000_000, shape)), shape
    )
    return [_measure_iteration(name, tensor) for name, tensor in tensors.items()]


def _measure_iteration(name: str, tensor: Tensor) -> Row:
    """pyttb is timed by the difference between 4 iterations and 1, which excludes its set-up."""
    import pyttb

    initial_factors = generate_random_factors(tensor.shape, RANK, seed=0)
    sparse_tensor = pyttb.sptensor(
        tensor.triplets.T.astype(int), np.ones((tensor.triplet_count, 1)), tensor.shape
    )
    initial_model = pyttb.ktensor([factor.astype(float) for factor in initial_factors])
    peer_fits = []

    def run_peer(iterations: int) -> None:
        options = {"init": initial_model, "maxiters": iterations, "stoptol": 0, "printitn": 0}
        peer_fits.append(pyttb.cp_als(sparse_tensor, RANK, **options)[2]["fit"])

    run_peer(1)
    baseline_seconds = measure_seconds(lambda: run_peer(1), 1)
    peer_seconds = (measure_seconds(lambda: run_peer(4), 1) - baseline_seconds) / 3
    with ThreadPoolExecutor(CORE_COUNT) as executor:
        solver = AlternatingLeastSquares(tensor, initial_factors, executor)
        fit = [solver.run_iteration() for _ in range(4)][-1]
        timbrel_seconds = measure_seconds(solver.run_iteration, 15)
    np.testing.assert_allclose(fit, peer_fits[-1], rtol=1e-3)
    return Row(
        f"An ALS iteration at rank {RANK}, {name}",
        1000 * timbrel_seconds,
        1000 * peer_seconds,
        "ms",
    )


def report_speed() -> None:
    print(*run_benchmark(), sep="\n")


def report_quality() -> None:
    """A user's share is their fraction of the squared norm of a group's user vector."""
    triplets = load_lastfm()
    tensor, tags = triplets.tensor, triplets.names.tags
    print("| preset | largest user share | groups over 80% | effective users | NPMI | stability |")
    for preset in Preset:
        scores = discover_groups(tensor, preset=preset, rank=RANK, thread_count=CORE_COUNT).scores
        fractions = scores.users**2 / (scores.users**2).sum(axis=0)
        clouds = WEIGHTING_BY_PRESET[preset](select_top_items(scores.tags, tags))
        top_tags = [[tags.index(tag) for tag in cloud][:NPMI_TAG_COUNT] for cloud in clouds]
        measures = (
            fractions.max(),
            (fractions.max(axis=0) > 0.8).sum(),
            np.median(1 / (fractions**2).sum(axis=0)),
            np.mean([_compute_npmi(tensor, codes) for codes in top_tags if len(codes) > 1]),
            scores.stability.mean(),
        )
        print(f"| {preset} | {' | '.join(f'{value:.3g}' for value in measures)} |")


def _compute_npmi(tensor: Tensor, tags: list[int]) -> float:
    """Return the mean normalised pointwise mutual information of pairs of tags, over songs."""
    songs = [set(tensor.triplets[SONGS, tensor.triplets[TAGS] == tag].tolist()) for tag in tags]
    values = []
    for left, right in combinations(songs, 2):
        p_left, p_right, p_joint = (
            len(subset) / tensor.shape[SONGS] for subset in (left, right, left & right)
        )
        values.append(np.log(p_joint / (p_left * p_right)) / -np.log(p_joint) if p_joint else -1)
    return float(np.mean(values))


def report_memory() -> None:
    """Print the peak RSS of one process that reads the table, runs the job and loads the result."""
    with TemporaryDirectory() as directory, open_temporary_client() as client:
        table = Path(directory, "triplets.csv")
        with table.open("w") as file:
            file.write("user,song,tag,artist\n")
            for seed in range(100):
                rows = generate_triplets(100_000, (100_000, 1_000_000, 50_000), seed).T.tolist()
                file.writelines(f"user{u},song{s},tag{t},artist{s // 10}\n" for u, s, t in rows)
        print(client.groups.build(table, rank=RANK))
        client.groups.list()
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    {"speed": report_speed, "quality": report_quality, "memory": report_memory}[sys.argv[1]]()
