"""The Prometheus metrics of the workers and the coordinator."""

from prometheus_client import Counter, Gauge, Histogram

TASKS = Counter("timbrel_tasks", "Task attempts, by outcome.", ["role", "name", "outcome"])
TASK_SECONDS = Histogram(
    "timbrel_task_seconds",
    "Duration of a task attempt.",
    ["role", "name"],
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
)
SHUFFLED_BYTES = Counter("timbrel_shuffled_bytes", "Bytes of pairs that mappers sent.", ["name"])
TASK_LAG = Gauge("timbrel_task_lag", "Tasks published and not finished.", ["role"])
