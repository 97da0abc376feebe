"""Suggest tags from a song's other tags, with no audio and no trained model."""
