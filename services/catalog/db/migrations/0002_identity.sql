-- A song keeps its row when its file moves, and people's decisions are stored.

-- Ids that were in use and no longer are. The change log publishes each as a removal.
CREATE TABLE former_ids (
    id       TEXT PRIMARY KEY,
    sequence INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO former_ids SELECT id, sequence FROM songs WHERE removed;
CREATE INDEX former_ids_by_sequence ON former_ids (sequence);

-- The columns are described in songs.SongRow.
CREATE TABLE new_songs (
    number       INTEGER PRIMARY KEY,
    id           TEXT NOT NULL,
    artist       TEXT NOT NULL,
    title        TEXT NOT NULL,
    album        TEXT NOT NULL,
    year         INTEGER NOT NULL,
    bpm          REAL NOT NULL,
    musical_key  TEXT NOT NULL,
    table_fields INTEGER NOT NULL,
    path         TEXT NOT NULL,
    has_file     INTEGER NOT NULL,
    address      BLOB NOT NULL,
    stamp        TEXT NOT NULL,
    inode        TEXT NOT NULL,
    volume       TEXT NOT NULL,
    scanned      INTEGER NOT NULL,
    audio        TEXT NOT NULL,
    analysis     TEXT NOT NULL,
    removed      INTEGER NOT NULL,
    sequence     INTEGER NOT NULL
);

-- Format 1 has no paths. A scanned song's path is its id, and an uploaded file's is unknown
-- unless a scanned song has the same address.
CREATE TEMP TABLE scanned_paths (address BLOB PRIMARY KEY, path TEXT) WITHOUT ROWID;
INSERT INTO scanned_paths
SELECT address, min(id) FROM songs WHERE scanned AND NOT removed GROUP BY address;

-- The suffix of each stamp makes the next `add` read the file's hash and tags again.
-- A format 1 row for a pruned or moved song holds nothing but its id.
INSERT INTO new_songs
SELECT
    number, id, artist, title, '', 0, 0, '',
    iif(scanned, 0, (artist != '') + 2 * (title != '')),
    path, path != '', address, stamp || '+', '', '', scanned, audio, analysis, 2 * removed, sequence
FROM (
    SELECT songs.*, CASE
        WHEN audio = '' THEN ''
        WHEN scanned OR id = decode_path(address) THEN id
        WHEN decode_path(address) GLOB '*/uploads/*/audio' OR removed THEN
            iif(id GLOB '/*' OR id GLOB 's3://*', id, ifnull(scanned_paths.path, ''))
        ELSE decode_path(address)
    END AS path
    FROM songs LEFT JOIN scanned_paths USING (address)
    WHERE NOT removed OR stamp = 'removed'
);
DROP TABLE scanned_paths;

DROP VIEW song_vectors;
DROP TABLE songs;
ALTER TABLE new_songs RENAME TO songs;
-- An id is unique among the songs that are not removed.
CREATE UNIQUE INDEX songs_by_id ON songs (id, CASE WHEN removed THEN number ELSE 0 END);
CREATE INDEX songs_by_sequence ON songs (sequence);
CREATE INDEX songs_by_path ON songs (path) WHERE has_file;
CREATE INDEX songs_by_audio ON songs (audio) WHERE audio != '';
CREATE INDEX songs_by_analysis ON songs (analysis) WHERE NOT removed AND audio != '';
CREATE VIEW song_vectors (song, feature_id, vector) AS
    SELECT number, feature_id, vector FROM songs CROSS JOIN features USING (audio)
    UNION ALL
    SELECT song, feature_id, vector FROM own_vectors;

-- Derived from `decisions`, so that bulk reads need not match spellings.
ALTER TABLE taggings ADD rejected INTEGER NOT NULL DEFAULT 0;

CREATE TABLE decisions (
    number    INTEGER PRIMARY KEY,  -- A later decision has a higher number.
    song      INTEGER NOT NULL,
    text      TEXT NOT NULL,
    attribute TEXT NOT NULL,
    user      TEXT NOT NULL,
    accepted  INTEGER NOT NULL,
    author    TEXT NOT NULL,
    created   INTEGER NOT NULL,
    model     TEXT NOT NULL
);
CREATE INDEX decisions_by_song ON decisions (song);
CREATE INDEX rejections_by_song ON decisions (song) WHERE NOT accepted;

-- Origin 2 is `retag`.
INSERT INTO decisions (song, text, attribute, user, accepted, author, created, model)
SELECT song, text, attribute, user, 1, '', 0, ''
FROM taggings JOIN spellings ON spelling = code WHERE origin = 2;

-- The columns are described in state.StateRow. A new database has the user_version 0 here.
ALTER TABLE state ADD catalogue TEXT NOT NULL DEFAULT '';
ALTER TABLE state ADD revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE state ADD epoch TEXT NOT NULL DEFAULT '';
ALTER TABLE state ADD handover INTEGER NOT NULL DEFAULT 0;
UPDATE state SET
    catalogue = lower(hex(randomblob(16))),
    handover = (SELECT user_version = 1 FROM pragma_user_version);
