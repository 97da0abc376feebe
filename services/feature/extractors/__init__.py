"""The implementations of `FeatureExtractor`, one in each module."""
