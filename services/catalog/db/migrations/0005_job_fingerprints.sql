-- The SHA-256 of the job's request. NULL for a job that was stored without one.
ALTER TABLE jobs ADD COLUMN fingerprint BLOB;
