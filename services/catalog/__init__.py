"""The source of truth for songs, tags, features, jobs and the current model."""
