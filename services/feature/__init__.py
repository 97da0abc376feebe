"""Audio to feature vectors."""
