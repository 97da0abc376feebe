"""Search by tags, descriptors and names, and playlists. docs/search.md describes them."""
