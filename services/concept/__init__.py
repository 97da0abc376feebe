"""Feature vectors to concept scores."""
