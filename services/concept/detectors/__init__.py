"""The implementations of `ConceptDetector`, one in each module."""
