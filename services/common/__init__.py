"""Infrastructure that has no knowledge of any one service."""
