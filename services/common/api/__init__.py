"""The services' interfaces, and conversions of their messages."""
