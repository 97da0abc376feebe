"""The nearest songs, with their tags."""
