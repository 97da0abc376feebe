"""The implementations of `TagRanker`, one in each module."""
