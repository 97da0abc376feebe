"""Process pools, the call context, logging and metrics."""
