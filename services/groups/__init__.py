"""Tag-aware groups of users, songs and tags."""
