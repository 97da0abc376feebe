"""The gateway: one ranked list of tags per attribute."""
