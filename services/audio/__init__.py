"""Audio files: decoding, excerpts, hashes and metadata."""
