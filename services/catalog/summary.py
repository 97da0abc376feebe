"""Summarise the catalogue: coverage by attribute, the commonest tags, and the model's state."""

import json
from threading import Lock

from timbrel.catalog.db import state, summary
from timbrel.catalog.db.database import Connection
from timbrel.catalog.tag_counts import TagCounter
from timbrel.v1.summary_pb2 import CatalogSummary, EvaluationSummary


class Summariser:
    def __init__(self) -> None:
        self._lock, self._version = Lock(), ("", "", "")
        self._counter = TagCounter()

    def build_summary(self, db: Connection) -> CatalogSummary:
        current = state.read_state(db)
        version = current.catalogue_id, current.epoch, current.vocabulary_json
        result = CatalogSummary(
            changed_song_count=summary.count_songs_changed_since_training(db),
            evaluation=_summarise_evaluation(db),
        )
        with self._lock:
            if version != self._version:
                self._counter, self._version = TagCounter(), version
            result.MergeFrom(self._counter.count_tags(db))
        return result


def _summarise_evaluation(db: Connection) -> EvaluationSummary | None:
    if not (job := summary.find_latest_evaluation(db)):
        return None
    created, report = job[0], json.loads(job[1])
    result = EvaluationSummary(created=created, preset=report["preset"], song_count=report["songs"])
    for measures in report["attributes"]:
        names = "name", "first_right", "constant_first_right", "auc"
        result.attributes.add(**{name: measures.get(name) for name in names})
    return result
