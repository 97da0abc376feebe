-- The tempo and the key that people set for a song. `name` is 'bpm' or 'key'.
CREATE TABLE descriptor_decisions (
    song    INTEGER NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    author  TEXT NOT NULL,
    created INTEGER NOT NULL,
    PRIMARY KEY (song, name)
) WITHOUT ROWID;
