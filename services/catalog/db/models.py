"""The `models` table: the models that are completely stored in the blob store."""

from collections.abc import Iterable

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.model.manifest import ModelManifest
from timbrel.v1.catalog_pb2 import Model


def insert_model(db: Connection, manifest: ModelManifest) -> None:
    db.execute(
        "INSERT INTO models (version, preset, feature_id, songs, tags, created, sequence) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            manifest.version,
            manifest.preset,
            manifest.feature_id,
            manifest.songs,
            manifest.tags,
            manifest.created,
            manifest.sequence,
        ),
    )


def list_models(db: Connection) -> list[Model]:
    """Return every model, newest first."""
    rows = db.execute(
        "SELECT version, preset, feature_id, songs, tags, created, version = state.model "
        "FROM models, state ORDER BY number DESC"
    )
    return [
        Model(
            version=version,
            preset=preset,
            feature_id=feature_id,
            songs=song_count,
            tags=tag_count,
            created=created,
            current=bool(is_current),
        )
        for version, preset, feature_id, song_count, tag_count, created, is_current in rows
    ]


def has_model(db: Connection, version: str) -> bool:
    return bool(query_scalar(db, "SELECT 1 FROM models WHERE version = ?", version))


def require_model(db: Connection, version: str) -> Model:
    for model in list_models(db):
        if model.version == version:
            return model
    message = f"There is no model {version!r}. `timbrel models` lists them."
    raise TimbrelError(Reason.MODEL_NOT_FOUND, message)


def delete_models(db: Connection, versions: Iterable[str]) -> None:
    db.executemany("DELETE FROM models WHERE version = ?", [(version,) for version in versions])


def read_oldest_sequence(db: Connection) -> int:
    """Return the lowest sequence at which a model or the groups were built, or 0 without any."""
    query = (
        "SELECT min(sequence) "
        "FROM (SELECT sequence FROM models UNION ALL SELECT groups_sequence FROM state)"
    )
    return query_scalar(db, query) or 0
