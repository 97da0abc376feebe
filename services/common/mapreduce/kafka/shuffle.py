"""Transfer pairs from mappers to reducers, deduplicating Kafka's at-least-once delivery."""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.mapreduce.kafka.cluster import OPERATION_TIMEOUT_MS, Cluster
from timbrel.v1.shuffle_pb2 import Chunk, Pairs, Shipment

CHUNK_BYTES = 512 << 10


def send_pairs(
    cluster: Cluster,
    producer: KafkaProducer,
    task_index: int,
    attempt_id: str,
    output: dict[int, bytes],
) -> dict[int, Shipment]:
    """Send each partition's serialised Pairs, and return their acknowledged offset ranges."""

    def generate_chunks() -> Iterator[tuple[int, bytes]]:
        for partition, pairs in output.items():
            for index, start in enumerate(range(0, len(pairs), CHUNK_BYTES)):
                data = pairs[start : start + CHUNK_BYTES]
                chunk = Chunk(task=task_index, attempt=attempt_id, index=index, data=data)
                yield partition, chunk.SerializeToString()

    partition_offsets = defaultdict(list)
    for acknowledgement in cluster.send_messages(producer, "shuffle", generate_chunks()):
        partition_offsets[acknowledgement.partition].append(acknowledgement.offset)
    return {
        partition: Shipment(
            attempt=attempt_id, chunks=len(offsets), start=min(offsets), end=max(offsets) + 1
        )
        for partition, offsets in partition_offsets.items()
    }


def receive_pairs(
    cluster: Cluster,
    partition: int,
    winners: Sequence[Shipment],
    directory: Path,
    check: Callable[[], None],
) -> dict[int, Path]:
    """Return a file in `directory` for each key, with its Pairs in split order."""
    expected_counts = {winner.attempt: winner.chunks for winner in winners}
    offsets = range(min(winner.start for winner in winners), max(winner.end for winner in winners))
    source = TopicPartition(cluster.get_topic_name("shuffle"), partition)
    chunk_files: dict[tuple[int, str], dict[int, Path]] = defaultdict(dict)
    # The client idles for one backoff before its first fetch.
    with cluster.create_consumer(auto_offset_reset="none", retry_backoff_ms=10) as consumer:
        for chunk in _read_chunks(consumer, source, offsets, check):
            if _is_winning_chunk(chunk, expected_counts):
                file = directory / f"chunk{chunk.attempt}-{chunk.index}"
                file.write_bytes(chunk.data)  # A duplicate overwrites its first copy.
                chunk_files[chunk.task, chunk.attempt][chunk.index] = file
    received_counts = {attempt: len(files) for (_, attempt), files in chunk_files.items()}
    if not expected_counts.items() <= received_counts.items():
        raise _create_data_loss_error(source)

    key_files: dict[int, Path] = {}
    for _, files in sorted(chunk_files.items()):
        check()
        for pair in Pairs.FromString(
            b"".join(_read_and_delete(files[index]) for index in sorted(files))
        ).pairs:
            with key_files.setdefault(pair.key, directory / f"key{pair.key}").open(
                "ab"
            ) as key_file:
                key_file.write(Pairs(pairs=[pair]).SerializeToString())
    return key_files


def _is_winning_chunk(chunk: Chunk, winning_ids: Container[str]) -> bool:
    """The offset range also holds chunks of other runs, and of failed or duplicate attempts."""
    return chunk.attempt in winning_ids


def _read_chunks(
    consumer: KafkaConsumer, source: TopicPartition, offsets: range, check: Callable[[], None]
) -> Iterator[Chunk]:
    consumer.assign([source])
    first_offset = consumer.beginning_offsets([source])[source]
    end_offset = consumer.end_offsets([source])[source]
    if first_offset > offsets.start or end_offset < offsets.stop:
        raise _create_data_loss_error(source)
    position = offsets.start
    consumer.seek(source, position)
    last_record_time = time.monotonic()
    while position < offsets.stop:
        if time.monotonic() > last_record_time + OPERATION_TIMEOUT_MS / 1000:
            raise KafkaTimeoutError(f"{source.topic} sent nothing for {OPERATION_TIMEOUT_MS} ms.")
        check()
        for record in consumer.poll(timeout_ms=200).get(source, ()):
            position = record.offset + 1
            if record.offset in offsets:
                yield Chunk.FromString(record.value)
            last_record_time = time.monotonic()


def _read_and_delete(file: Path) -> bytes:
    content = file.read_bytes()
    file.unlink()
    return content


def _create_data_loss_error(source: TopicPartition) -> TimbrelError:
    return TimbrelError(
        Reason.SHUFFLE_DATA_LOST,
        f"Mappers' output is missing from partition {source.partition} of {source.topic}."
        " Check the topic's retention and replication, and run the job again.",
    )
