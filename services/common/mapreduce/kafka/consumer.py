"""A worker's membership of its role's consumer group."""

import logging
import threading
import time
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError, KafkaTimeoutError

from timbrel.common.mapreduce.kafka.cluster import Cluster, Role

log = logging.getLogger(__name__)

MAX_POLL_INTERVAL_MS = 120_000
POLL_TIMEOUT_MS = 200
BROKER_CHECK_SECONDS = 10


class TaskConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """Holds one message at a time, from `poll_message` until `commit_message`."""

    def __init__(self, cluster: Cluster, role: Role) -> None:
        self._consumer = cluster.create_consumer(
            group_id=cluster.get_topic_name(role),
            auto_offset_reset="earliest",
            # Consecutive tasks are on consecutive partitions, and so go to different members.
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            max_poll_records=1,
            max_poll_interval_ms=MAX_POLL_INTERVAL_MS,
            session_timeout_ms=cluster.session_timeout_ms,
            heartbeat_interval_ms=min(1000, cluster.session_timeout_ms // 10),
            fetch_max_wait_ms=100,
            max_partition_fetch_bytes=64 << 10,
        )
        self._topic = cluster.get_topic_name(role)
        self._rebalance_timeout = 3 * cluster.session_timeout_ms / 1000
        self._rebalance_deadline: float | None = None
        self._last_contact_time = time.monotonic()

    def join_group(self) -> None:
        self._consumer.subscribe([self._topic], listener=self)
        # This loads the topic's metadata, without which the first assignment is empty.
        self._consumer.beginning_offsets([TopicPartition(self._topic, 0)])

    def poll_message(self) -> bytes | None:
        self._consumer.resume(*self._consumer.paused())
        for partition, (record,) in self._poll_records(POLL_TIMEOUT_MS).items():
            self._partition, self._offset = partition, record.offset
            self._last_contact_time = time.monotonic()
            return record.value or b""
        if time.monotonic() > self._last_contact_time + BROKER_CHECK_SECONDS:
            # `poll` returns nothing in an outage, whereas this raises.
            self._consumer.end_offsets(
                {TopicPartition(self._topic, 0), *self._consumer.assignment()}
            )
            self._last_contact_time = time.monotonic()
        return None

    def renew_assignment(self, stop: threading.Event) -> bool:
        """Poll to stay in the group. Return whether the message's partition is still assigned."""
        self._poll_paused(0)
        # kafka-python discards a join that completes between two polls, restarting the rebalance.
        while self._rebalance_deadline and not stop.is_set():
            self._poll_paused(POLL_TIMEOUT_MS)
        return self._partition in self._consumer.assignment()

    def _poll_paused(self, timeout_ms: int) -> None:
        self._consumer.pause(*self._consumer.assignment())
        # A partition that is assigned during the poll is not paused yet.
        for partition, (record,) in self._poll_records(timeout_ms).items():
            self._consumer.seek(partition, record.offset)

    def _poll_records(self, timeout_ms: int) -> Any:
        records = self._consumer.poll(timeout_ms)
        # kafka-python never completes a join, caused by a metadata change, that outlasts its poll.
        if self._rebalance_deadline and time.monotonic() > self._rebalance_deadline:
            raise KafkaTimeoutError(f"The rebalance timed out after {self._rebalance_timeout:g} s.")
        return records

    def commit_message(self) -> None:
        try:
            self._consumer.commit({self._partition: OffsetAndMetadata(self._offset + 1)}, 2000)
        except KafkaError as error:
            log.info("The commit failed, so the task will be redelivered and skipped: %s", error)

    def close(self) -> None:
        self._consumer.close(timeout_ms=2000)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._rebalance_deadline = time.monotonic() + self._rebalance_timeout

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._rebalance_deadline = None
