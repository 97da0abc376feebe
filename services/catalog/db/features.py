"""The vector tables: `features` by audio hash, and users' vectors (`own_vectors`) by song.

The view `song_vectors` is their union. A vector is little-endian float32 bytes.
"""

from collections.abc import Iterable, Iterator

import xxhash

from timbrel.catalog.db.database import Connection, query_scalar


def compute_analysis_hash(feature_ids: list[str]) -> str:
    """Return the value of `songs.analysis` for audio analysed with `feature_ids`."""
    return xxhash.xxh32_hexdigest("+".join(feature_ids).encode())


def read_analysis_hash(db: Connection, audio_hash: str, feature_ids: list[str]) -> str:
    """Return the analysis hash of those `feature_ids` that are stored for the audio."""
    missing_ids = list_missing_feature_ids(db, audio_hash, feature_ids)
    return compute_analysis_hash([name for name in feature_ids if name not in missing_ids])


def insert_features(db: Connection, rows: Iterable[tuple[str, str, bytes]]) -> None:
    """Store `(audio_hash, feature_id, vector)` rows. Existing vectors are not replaced."""
    db.executemany(
        "INSERT OR IGNORE INTO features (audio, feature_id, vector) VALUES (?, ?, ?)", rows
    )


def replace_audio_hash(db: Connection, old_hash: str, new_hash: str) -> None:
    db.execute("UPDATE OR IGNORE features SET audio = ? WHERE audio = ?", (new_hash, old_hash))


def list_missing_feature_ids(db: Connection, audio_hash: str, feature_ids: list[str]) -> list[str]:
    rows = db.execute("SELECT feature_id FROM features WHERE audio = ?", (audio_hash,))
    stored_ids = {feature_id for (feature_id,) in rows}
    return [feature_id for feature_id in feature_ids if feature_id not in stored_ids]


def read_song_vectors(db: Connection, song_number: int | None) -> dict[str, bytes]:
    query = "SELECT feature_id, vector FROM song_vectors WHERE song = ?"
    return dict(db.execute(query, (song_number,)))


def read_dimensions(db: Connection, feature_id: str) -> int:
    """Return the length of the vectors of `feature_id`, which at least one song must have."""
    query = "SELECT length(vector) / 4 FROM song_vectors WHERE feature_id = ? LIMIT 1"
    return int(query_scalar(db, query, feature_id))


def iterate_song_numbers(db: Connection, feature_id: str) -> Iterator[int]:
    """Yield the number of each song that has a vector of `feature_id`."""
    rows = db.execute("SELECT song FROM song_vectors WHERE feature_id = ?", (feature_id,))
    return (song_number for (song_number,) in rows)


def iterate_vectors(db: Connection, feature_id: str) -> Iterator[tuple[int, bytes]]:
    """Yield `(song_number, vector)` for each song that has a vector of `feature_id`."""
    return db.execute("SELECT song, vector FROM song_vectors WHERE feature_id = ?", (feature_id,))


def list_user_feature_ids(db: Connection) -> list[str]:
    rows = db.execute("SELECT feature_id FROM own_feature_ids ORDER BY feature_id")
    return [feature_id for (feature_id,) in rows]


def find_user_dimensions(db: Connection, feature_id: str) -> int | None:
    query = "SELECT dimensions FROM own_feature_ids WHERE feature_id = ?"
    dimensions: int | None = query_scalar(db, query, feature_id)
    return dimensions


def find_user_vector(db: Connection, song_number: int | None, feature_id: str) -> bytes | None:
    query = "SELECT vector FROM own_vectors WHERE (song, feature_id) = (?, ?)"
    vector: bytes | None = query_scalar(db, query, song_number, feature_id)
    return vector


def save_user_vector(db: Connection, song_number: int, feature_id: str, vector: bytes) -> None:
    """Store `vector`. The first vector of `feature_id` fixes its dimensions."""
    db.execute(
        "INSERT OR IGNORE INTO own_feature_ids (feature_id, dimensions) VALUES (?, ?)",
        (feature_id, len(vector) // 4),
    )
    db.execute(
        "REPLACE INTO own_vectors (song, feature_id, vector) VALUES (?, ?, ?)",
        (song_number, feature_id, vector),
    )


def move_user_vectors(db: Connection, source_number: int | None, target_number: int) -> None:
    """Reassign the source song's vectors, except for feature ids that the target song has."""
    query = "UPDATE OR IGNORE own_vectors SET song = ? WHERE song = ?"
    db.execute(query, (target_number, source_number))


def delete_user_vectors(db: Connection, song_number: int | None) -> None:
    db.execute("DELETE FROM own_vectors WHERE song = ?", (song_number,))
