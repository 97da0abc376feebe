"""Errors, limits, settings and types. Every other package may import these."""
