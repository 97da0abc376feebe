"""The blob store, and the artifacts and change log in it."""
