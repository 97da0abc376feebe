-- One row.
CREATE TABLE state (
    sequence        INTEGER NOT NULL DEFAULT 0,  -- The sequence number of the last song change.
    published       INTEGER,  -- The last sequence in the change log. NULL until the first snapshot.
    model           TEXT NOT NULL DEFAULT '',
    groups          TEXT NOT NULL DEFAULT '',
    groups_sequence INTEGER,  -- The sequence at which the groups were built.
    vocabulary      TEXT NOT NULL DEFAULT ''
);
INSERT INTO state DEFAULT VALUES;

-- A removed song keeps its row, as a tombstone for the change log and later scans.
CREATE TABLE songs (
    number   INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    artist   TEXT NOT NULL,
    title    TEXT NOT NULL,
    address  BLOB NOT NULL,
    stamp    TEXT NOT NULL,
    scanned  INTEGER NOT NULL,
    audio    TEXT NOT NULL,  -- A hash of the audio stream.
    analysis TEXT NOT NULL,  -- A hash of the feature ids that were computed from it.
    removed  INTEGER NOT NULL,
    sequence INTEGER NOT NULL
);
CREATE INDEX songs_by_sequence ON songs (sequence);

CREATE TABLE spellings (
    code      INTEGER PRIMARY KEY,
    text      TEXT NOT NULL,
    attribute TEXT NOT NULL,  -- '' for a free tag.
    UNIQUE (text, attribute)
);

CREATE TABLE taggings (
    song     INTEGER NOT NULL,
    spelling INTEGER NOT NULL,
    user     TEXT NOT NULL,
    origin   INTEGER NOT NULL,  -- taggings.Origin
    PRIMARY KEY (song, spelling, user, origin)
) WITHOUT ROWID;

-- Vectors are little-endian float32. Songs with the same audio hash share their features.
CREATE TABLE features (
    audio      TEXT NOT NULL,
    feature_id TEXT NOT NULL,
    vector     BLOB NOT NULL,
    UNIQUE (audio, feature_id)
);

CREATE TABLE own_vectors (
    song       INTEGER NOT NULL,
    feature_id TEXT NOT NULL,
    vector     BLOB NOT NULL,
    UNIQUE (song, feature_id)
);

CREATE TABLE own_feature_ids (
    feature_id TEXT PRIMARY KEY,
    dimensions INTEGER NOT NULL
);

CREATE VIEW song_vectors (song, feature_id, vector) AS
    SELECT number, feature_id, vector FROM songs CROSS JOIN features USING (audio)
    UNION ALL
    SELECT song, feature_id, vector FROM own_vectors;

CREATE TABLE models (
    number     INTEGER PRIMARY KEY,
    version    TEXT NOT NULL UNIQUE,
    preset     TEXT NOT NULL,
    feature_id TEXT NOT NULL,
    songs      INTEGER NOT NULL,
    tags       INTEGER NOT NULL,
    created    INTEGER NOT NULL,
    sequence   INTEGER NOT NULL
);

CREATE TABLE jobs (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    request_id TEXT,
    kind       TEXT NOT NULL,
    durable    INTEGER NOT NULL,  -- Whether a server owns it, and resumes it after a restart.
    attempts   INTEGER NOT NULL DEFAULT 0,
    created    INTEGER NOT NULL,
    state      TEXT NOT NULL DEFAULT 'running',
    stage      TEXT NOT NULL DEFAULT '',
    done       INTEGER NOT NULL DEFAULT 0,
    total      INTEGER NOT NULL DEFAULT 0,
    reason     TEXT NOT NULL DEFAULT '',
    message    TEXT NOT NULL DEFAULT '',
    result     TEXT NOT NULL DEFAULT '',
    UNIQUE (kind, request_id)
);

CREATE TABLE failures (
    number  INTEGER PRIMARY KEY,
    job     TEXT NOT NULL,
    song    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX failures_by_job ON failures (job);
