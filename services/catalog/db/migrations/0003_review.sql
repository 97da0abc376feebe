-- Decisions are recorded in batches, which can be retried and undone.

CREATE TABLE review_batches (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    author TEXT NOT NULL,
    size   INTEGER NOT NULL,  -- The number of decisions that it changed.
    undone INTEGER NOT NULL DEFAULT 0
);

-- A song's decisions on the tags that a batch changed, as MessagePack arrays of DecisionRow.
-- Undoing the batch deletes its rows.
CREATE TABLE review_changes (
    song          INTEGER NOT NULL,
    batch         INTEGER NOT NULL,
    old_decisions BLOB NOT NULL,
    new_decisions BLOB NOT NULL,
    PRIMARY KEY (song, batch)
) WITHOUT ROWID;
CREATE INDEX review_changes_by_batch ON review_changes (batch);

CREATE TABLE review_requests (
    id           TEXT PRIMARY KEY,
    request_hash BLOB NOT NULL,
    response     BLOB NOT NULL  -- A ReviewTagsResponse.
);
