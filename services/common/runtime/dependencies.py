"""The health of what a process depends on: other services, S3, Kafka and the database."""

import logging
from functools import cache

from prometheus_client import Gauge

from timbrel.common.runtime import metrics

log = logging.getLogger(__name__)
# A command prints the error itself, so only a process that configures logging shows the warning.
log.addHandler(logging.NullHandler())


def report_success(dependency: str) -> None:
    _get_up_gauge(dependency).set(1)


def report_failure(dependency: str, cause: object) -> None:
    """Log a warning. `cause` may name internal addresses: it is never sent to a caller."""
    _get_up_gauge(dependency).set(0)
    metrics.DEPENDENCY_FAILURES.labels(dependency).inc()
    fields = {"dependency": dependency}
    log.warning("The dependency %s failed: %s", dependency, cause, extra={"fields": fields})


@cache
def _get_up_gauge(dependency: str) -> Gauge:
    # Exports 0, so that rate() sees a first failure.
    metrics.DEPENDENCY_FAILURES.labels(dependency)
    return metrics.DEPENDENCY_UP.labels(dependency)
