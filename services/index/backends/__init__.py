"""The implementations of `NeighbourIndex`, one in each module."""
