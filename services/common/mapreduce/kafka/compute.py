"""Call a job's functions on serialised input. A worker runs these in its child process."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from timbrel.common.core.arrays import Arrays, pack_arrays, unpack_arrays
from timbrel.common.mapreduce.job import Job, Pair
from timbrel.v1.shuffle_pb2 import Pairs


def map_split(job: Job, context: bytes, split: bytes, partition_count: int) -> dict[int, bytes]:
    """Return the serialised Pairs of each partition that receives any."""
    output: dict[int, Pairs] = defaultdict(Pairs)
    for key, value in job.map(_unpack_writable(context), _unpack_writable(split)):
        output[int(key) % partition_count].pairs.add(key=int(key), value=pack_arrays(value))
    return {partition: pairs.SerializeToString() for partition, pairs in output.items()}


def reduce_keys(job: Job, context: bytes, key_files: dict[int, Path]) -> bytes:
    """Return the results as serialised Pairs. Only one key's values are in memory at a time."""
    assert job.reduce
    context_arrays = _unpack_writable(context)
    results = Pairs()
    for key, file in key_files.items():
        result = job.reduce(
            context_arrays, key, [value for _, value in read_pairs(file.read_bytes())]
        )
        results.pairs.add(key=key, value=pack_arrays(result))
    return results.SerializeToString()


def read_pairs(serialised: bytes) -> Iterator[Pair]:
    for pair in Pairs.FromString(serialised).pairs:
        yield pair.key, _unpack_writable(pair.value)


def _unpack_writable(packed: bytes) -> Arrays:
    """Return writable copies, as PoolRunner passes: numba recompiles for read-only arrays."""
    return {name: array.copy() for name, array in unpack_arrays(packed).items()}
