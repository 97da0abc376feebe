"""POCO-AIM at the paper's size, compared with DuckDB and the paper's revised Stripes."""

import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory
from threading import Event

import duckdb
import numpy as np
from scipy import sparse

from benchmarks.harness import CORE_COUNT, Row, ShuffleCounter, measure_seconds
from tests.support.kafka_broker import KafkaBroker
from tests.support.kafka_runner import AnonymousKafkaRunner
from tests.support.processes import make_environment
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.job import Job
from timbrel.common.mapreduce.kafka.runner import KafkaRunnerFactory
from timbrel.common.mapreduce.kafka.worker import run_worker
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.common.storage.blobs import open_blob_store
from timbrel.cooccur.poco import count_tags
from timbrel.jobs.registry import MAPREDUCE_JOBS

SONG_COUNT, TAG_COUNT, ANCHORS = 440_000, 100_000, np.arange(174)
SPLIT_SONGS = 20_000


def generate_song_tags(song_count):
    """Return a (song_count, TAG_COUNT) matrix with about 19 Zipf-distributed tags per song."""
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(song_count, dtype=np.int32), random.geometric(1 / 21.5, song_count))
    popularity = 1 / np.arange(1, TAG_COUNT + 1)
    tags = random.choice(TAG_COUNT, len(rows), p=popularity / popularity.sum()).astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), bool), (rows, tags)), (song_count, TAG_COUNT))


def emit_stripes(context, split):
    """Emit a stripe per anchor of each song, and every tag for its count, without aggregation.

    A split's stripes for one key are sent as one packed block, which favours this baseline.
    """
    shape = len(split["starts"]) - 1, TAG_COUNT
    songs = sparse.csr_array(
        (np.ones(len(split["tags"]), bool), split["tags"], split["starts"]), shape
    )
    yield len(ANCHORS), {"tags": songs.indices}
    anchor_columns = songs[:, ANCHORS].tocsc()
    for anchor in ANCHORS.tolist():
        song_indices = anchor_columns.indices[
            anchor_columns.indptr[anchor] : anchor_columns.indptr[anchor + 1]
        ]
        yield anchor, {"tags": songs[song_indices].indices}


def add_stripes(context, key, blocks):
    counts = np.bincount(np.concatenate([block["tags"] for block in blocks]), minlength=TAG_COUNT)
    return {
        "tags": np.flatnonzero(counts).astype(np.int32),
        "counts": counts[counts > 0].astype(np.int32),
    }


STRIPES = Job("stripes", emit_stripes, add_stripes)


def count_with_stripes(matrix, *, runner):
    blocks = (
        matrix[start : start + SPLIT_SONGS] for start in range(0, matrix.shape[0], SPLIT_SONGS)
    )
    return dict(
        runner.run(
            STRIPES, {}, ({"starts": block.indptr, "tags": block.indices} for block in blocks)
        )
    )


def count_with_duckdb(db):
    pairs = db.sql(
        "SELECT t.tag, a.tag AS anchor, count(*) AS songs FROM taggings t "
        f"JOIN taggings a USING (song) WHERE a.tag < {len(ANCHORS)} GROUP BY ALL"
    )
    return pairs.fetchnumpy(), db.sql(
        "SELECT tag, count(*) FROM taggings GROUP BY tag"
    ).fetchnumpy()


def compare_with_stripes(matrix, runner, runner_description):
    poco_seconds = measure_seconds(partial(count_tags, matrix, ANCHORS, runner=runner))
    stripes_seconds = measure_seconds(partial(count_with_stripes, matrix, runner=runner))
    return Row(
        f"POCO-AIM {runner_description}; revised Stripes", poco_seconds, stripes_seconds, "s"
    )


@contextmanager
def start_kafka_runner():
    """Yield a warmed-up runner, with two mappers and two reducers that also register STRIPES."""
    with (
        TemporaryDirectory() as directory,
        KafkaBroker(directory) as broker,
        ExitStack() as workers,
    ):
        settings = {"kafka_brokers": broker.address, "blobs": f"{directory}/blobs"}
        for role in ["mapper", "reducer"] * 2:
            code = f"import {__name__} as poco; poco.run_stripes_worker({role!r})"
            worker = subprocess.Popen(
                [sys.executable, "-c", code], env=make_environment(**settings)
            )
            workers.enter_context(worker)
            workers.callback(worker.kill)
        blobs = open_blob_store(settings["blobs"])
        with closing(KafkaRunnerFactory(Settings(**settings), blobs)) as factory:
            runner = AnonymousKafkaRunner(factory)
            count_tags(generate_song_tags(1000), ANCHORS, runner=runner, split_size=40)
            count_with_stripes(generate_song_tags(4 * SPLIT_SONGS), runner=runner)
            yield runner


def run_stripes_worker(role):
    run_worker(role, Settings.read_environment(), Event(), MAPREDUCE_JOBS | {STRIPES.name: STRIPES})


def run_benchmark():
    with closing(PoolRunner(CORE_COUNT)) as runner:
        for song_count in (SONG_COUNT // 10, SONG_COUNT):
            matrix = generate_song_tags(song_count)
            run_poco = partial(count_tags, matrix, ANCHORS, runner=runner)
            cooccurrences = run_poco().cooccurrences
            poco_seconds, description = (
                measure_seconds(run_poco, 5),
                f"POCO-AIM, {song_count:,} songs, {matrix.nnz:,} tags",
            )

            db = duckdb.connect(config={"threads": CORE_COUNT})
            db.register(
                "source_taggings", dict(zip(("song", "tag"), matrix.tocoo().coords, strict=True))
            )
            db.sql("CREATE TABLE taggings AS FROM source_taggings")
            pairs, _ = count_with_duckdb(db)
            assert cooccurrences.nnz == len(pairs["songs"])
            assert (cooccurrences[pairs["tag"], pairs["anchor"]] == pairs["songs"]).all()
            yield Row(
                f"{description}; a DuckDB self-join",
                poco_seconds,
                measure_seconds(partial(count_with_duckdb, db), 5),
                "s",
            )

        assert (
            count_with_stripes(matrix, runner=runner)[0]["counts"].sum()
            == cooccurrences[:, [0]].sum()
        )
        yield compare_with_stripes(matrix, runner, "in the process pool")
    with start_kafka_runner() as runner:
        yield compare_with_stripes(matrix, runner, "over Kafka")
    poco_counter, stripes_counter = ShuffleCounter(), ShuffleCounter()
    with suppress(LookupError, ValueError):  # ShuffleCounter yields no results to assemble.
        count_tags(matrix, ANCHORS, runner=poco_counter)
    count_with_stripes(matrix, runner=stripes_counter)
    yield Row(
        "POCO-AIM's shuffle; revised Stripes'",
        poco_counter.megabytes,
        stripes_counter.megabytes,
        "MB",
    )
