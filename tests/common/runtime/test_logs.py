import json
import logging

from timbrel.common.runtime.logs import (
    MAX_TRACKED_ERRORS,
    REPEAT_INTERVAL_SECONDS,
    JsonFormatter,
    RepeatFilter,
)


def make_record(message, seconds=0, name="timbrel.jobs", level=logging.WARNING, **attributes):
    fields = {"name": name, "levelno": level, "msg": message, "created": 1e9 + seconds}
    return logging.makeLogRecord(fields | attributes)


def test_repeat_filter_passes_one_repeat_per_interval_with_the_suppressed_count():
    repeat_filter = RepeatFilter()
    records = [make_record("failed", seconds) for seconds in range(2 * REPEAT_INTERVAL_SECONDS + 1)]
    lines = [json.loads(JsonFormatter().format(r)) for r in records if repeat_filter.filter(r)]
    assert [line.get("suppressed_count") for line in lines] == [None, 59, 59]


def test_repeat_filter_passes_distinct_errors_and_all_info_records():
    records = [
        make_record("a"),
        make_record("b"),
        make_record("a", fields={"job_id": "1"}),
        make_record("a", fields={"job_id": "2"}),
        make_record("a", exc_info=(KeyError, KeyError("x"), None)),
        make_record("a", exc_info=(KeyError, KeyError("y"), None)),
        make_record("a", level=logging.INFO),
        make_record("a", level=logging.INFO),
    ]
    assert all(map(RepeatFilter().filter, records))


def test_repeat_filter_identifies_a_library_error_by_its_call_site():
    records = [
        make_record(f"retry in {delay} ms", name="kafka.net", lineno=line_number)
        for delay, line_number in [(50, 1), (100, 1), (100, 2)]
    ]
    assert list(map(RepeatFilter().filter, records)) == [True, False, True]


def test_repeat_filter_evicts_the_oldest_error():
    repeat_filter = RepeatFilter()
    for index in range(MAX_TRACKED_ERRORS + 1):
        repeat_filter.filter(make_record(str(index)))
    assert not repeat_filter.filter(make_record("1"))
    assert repeat_filter.filter(make_record("0"))
