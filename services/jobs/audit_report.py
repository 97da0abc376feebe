"""The suspect tags of one state of the catalogue, less those that have been decided since."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from timbrel.catalog.db import audit, decisions, songs, state, taggings
from timbrel.catalog.db.database import Connection, Database
from timbrel.common.core.arrays import Array
from timbrel.common.core.options import Preset
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.core.settings import Settings
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.evaluation.audit import find_suspect_tags
from timbrel.feature.registry import list_training_feature_ids
from timbrel.jobs.dataset import add_tag_priors, read_dataset
from timbrel.training.dataset import Dataset
from timbrel.v1.audit_pb2 import AuditTagsResponse
from timbrel.vocabulary.spelling import Spelling

# Decisions leave the other scores valid, until they have changed this fraction of the songs.
MAX_DECIDED_FRACTION = 0.05
# Makes the sort keys distinct, so that a key identifies a position in the list.
KEY_STEP = 1e-12


class _Version(NamedTuple):
    state: state.StateRow
    last_decision_number: int


class AuditReport:
    def __init__(self, dataset: Dataset, version: _Version, wrong: Array, missing: Array) -> None:
        self._ids, self._tagset, self._version = dataset.ids, dataset.tags.tagset, version
        self._song_count = int(dataset.is_tagged.sum())
        self._wrong, self._missing = _sort_suspects(wrong, 1), _sort_suspects(missing, -1)

    def is_outdated(self, db: Connection) -> bool:
        current, (old, decision_number) = state.read_state(db), self._version
        if (current.epoch, current.vocabulary_json) != (old.epoch, old.vocabulary_json):
            return True
        changed_count, decided_count = audit.count_changed_songs(db, old.sequence, decision_number)
        return changed_count > min(decided_count, MAX_DECIDED_FRACTION * self._song_count)

    def build_page(
        self,
        db: Connection,
        attributes: Collection[str],
        start_key: float,
        page_size: int,
        *,
        is_missing: bool,
    ) -> AuditTagsResponse:
        (keys, suspects), tags = self._missing if is_missing else self._wrong, self._tagset.tags
        is_requested = np.array([tag.attribute in attributes for tag in tags], bool)
        page = AuditTagsResponse(song_count=self._song_count)
        for index in np.flatnonzero((keys >= start_key) & is_requested[suspects["code"]]):
            row, code, logit, alternative = suspects[index].item()
            song = songs.find_song(db, self._ids[row])
            if not song or song.removal or not self._is_open(db, song, code, is_missing=is_missing):
                continue
            if len(page.tags) == page_size:
                page.next_page_token = repr(float(keys[index]))
                break
            page.tags.add(
                id=song.id,
                artist=song.artist,
                title=song.title,
                attribute=tags[code].attribute,
                tag=tags[code].name,
                score=float(compute_sigmoid(np.array(logit))),
                alternative=tags[alternative].name if alternative >= 0 else "",
            )
        return page

    def _is_open(self, db: Connection, song: songs.SongRow, code: int, *, is_missing: bool) -> bool:
        """Return whether the tag has no decision, and the song still has it, or still lacks it."""
        tag, identify_tag = self._tagset.tags[code], self._tagset.vocabulary.identify_tag
        identity = identify_tag(tag.name)
        if any(
            decision.attribute in ("", tag.attribute)
            and (decision.is_accepted or not decision.user)
            and identify_tag(decision.text) == identity
            for decision in decisions.read_decisions(db, song.number)
        ):
            return False
        has_tag = any(
            self._tagset.find_code(Spelling(tagging.text, tagging.attribute or None)) == code
            for tagging in taggings.read_taggings(db, song.number)
            if not tagging.is_rejected
        )
        return has_tag != is_missing


def compute_report(
    database: Database, settings: Settings, progress: ProgressCallback
) -> AuditReport:
    feature_ids = list_training_feature_ids(settings, Preset.BEST)
    with database.read() as db:
        version = _Version(state.read_state(db), audit.read_last_decision_number(db))
        dataset = read_dataset(db, feature_ids, "", database.home)
    dataset = add_tag_priors(dataset, settings)
    return AuditReport(dataset, version, *find_suspect_tags(dataset, progress))


def _sort_suspects(suspects: Array, sign: int) -> tuple[Array, Array]:
    """Return strictly increasing keys, by `sign` times the logit, and `suspects` in their order."""
    suspects = suspects[np.lexsort((suspects["code"], suspects["row"], sign * suspects["logit"]))]
    return sign * suspects["logit"] + KEY_STEP * np.arange(len(suspects)), suspects
