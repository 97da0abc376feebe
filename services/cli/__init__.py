"""The `timbrel` command."""
